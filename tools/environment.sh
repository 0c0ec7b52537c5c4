# Sourced by the scripts beside it. `use_environment [EXTRAS]` makes .venv, installs the project into it
# unless that is already done for this pyproject.toml, and puts it on PATH.
root=$(cd "$(dirname "$0")/.." && pwd)

use_environment() {
    stamp="$root/.venv/installed-${1:-plain}"
    if ! cmp -s "$root/pyproject.toml" "$stamp"; then
        "${PYTHON:-python3}" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || {
            echo "edgewise needs Python 3.11 or later. Name one with PYTHON=python3.11 $0" >&2
            exit 1
        }
        echo "Installing edgewise into $root/.venv ..." >&2
        [ -x "$root/.venv/bin/pip" ] || "${PYTHON:-python3}" -m venv "$root/.venv"
        "$root/.venv/bin/pip" install --quiet --disable-pip-version-check --editable "$root${1:+[$1]}" >&2
        cp "$root/pyproject.toml" "$stamp"
    fi
    PATH="$root/.venv/bin:$PATH"
    export PATH
}
