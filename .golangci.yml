version: "2"
linters:
  default: standard
  enable:
    - copyloopvar
    - errorlint
    - exhaustruct_v5
    - intrange
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    exhaustruct_v5:
      explicit-mode: true # only the literals marked //exhaustruct:enforce
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
run:
  allow-parallel-runners: true
