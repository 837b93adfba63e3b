package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// need skips the test if a program is missing, except in CI.
func need(t *testing.T, program, advice string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "" {
		t.Skipf("%s is missing: %s", program, advice)
	}
}

func TestCompletionInRealShells(t *testing.T) {
	for shell, complete := range map[string]string{
		"bash": `source "$SCRIPT"; COMP_WORDS=($LINE); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _throttle; echo "${COMPREPLY[@]}"`,
		// zsh's compgen leaves it to the line editor to choose the words that match.
		"zsh":  `source "$SCRIPT"; COMP_WORDS=(${=LINE}); COMP_CWORD=$(($#COMP_WORDS - 1)); emulate ksh -c _throttle; echo ${(M)COMPREPLY:#${COMP_WORDS[-1]}*}`,
		"fish": `source $SCRIPT; function throttle; end; complete -C $LINE | cut -f 1`,
	} {
		t.Run(shell, func(t *testing.T) {
			need(t, shell, "apt-get install "+shell)
			script, err := command(t, "completion", shell).Output()
			if err != nil {
				t.Fatal(err)
			}
			env := append(os.Environ(), "SCRIPT="+tempFile(t, string(script)), "HOME="+t.TempDir())
			for line, want := range map[string]string{"throttle prox": "proxy", "throttle proxy --body-m": "--body-memory", "throttle completion fi": "fish"} {
				cmd := exec.CommandContext(t.Context(), shell, "-c", complete)
				cmd.Env = append(env, "LINE="+line)
				if got, err := cmd.CombinedOutput(); err != nil || strings.TrimSpace(string(got)) != want {
					t.Errorf("%q gives %q, want %s (%v)", line, got, want, err)
				}
			}
		})
	}
}
