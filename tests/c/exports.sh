#!/usr/bin/env bash
# Checks that a shared library exports the functions of a header, and nothing else.
# usage: exports.sh LIBRARY HEADER
set -euo pipefail
diff <(nm --dynamic --defined-only "$1" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort) \
  <(grep -oP '\bgantry_\w+(?=\()' "$2" | sort -u)
