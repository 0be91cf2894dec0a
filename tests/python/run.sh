#!/usr/bin/env bash
# Runs Python tests with the packages that tests/run.sh installs, or with the interpreter in GANTRY_TEST_PYTHON.
# usage: tests/python/run.sh [--oldest-triton] BIN_FOLDER [UNITTEST_ARGUMENT...]
set -euo pipefail
# shellcheck source=deploy/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../deploy/common.sh"

python=${GANTRY_TEST_PYTHON:-$compilers_venv/bin/python}
if [[ $1 == --oldest-triton ]]; then
  python=$oldest_triton_venv/bin/python
  shift
  if [[ -x $python ]] && "$python" -c 'import sys; sys.exit(sys.version_info < (3, 14))'; then
    echo "Skipped: the oldest Triton has no wheel for Python 3.14 or later."
    exit 77
  fi
fi
if ! command -v "$python" >/dev/null; then
  echo "Skipped: there is no $python; tests/run.sh installs it."
  exit 77
fi
bin=$(realpath "$1")
cd "$root/tests/python"
PATH=$bin:$PATH PYTHONPATH=$root/client/python PYTHONDONTWRITEBYTECODE=1 exec "$python" -m unittest "${@:2}"
