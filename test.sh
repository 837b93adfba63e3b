#!/bin/sh
# Runs go test, with any flags given, in every module but bench/.
# "go test ./..." stops at the edge of a module.
cd "$(dirname "$0")" || exit
status=0
for file in $(find . -name go.mod ! -path './bench/*' ! -path './.*' ! -path '*/testdata/*' | sort); do
	go -C "${file%/go.mod}" test ./... "$@" || status=1
done
exit $status
