# Sourced by the scripts beside it. `use_environment [EXTRAS]` makes .venv with the Python in .python-version, installs
# the project into it unless that is already done for this pyproject.toml, and puts it on PATH.
root=$(cd "$(dirname "$0")/.." && pwd)
python_version=$(cat "$root/.python-version")

is_python() { "$1" -c "import sys; sys.exit('%d.%d' % sys.version_info[:2] != '$2')" 2>/dev/null; }

# Prints the path of that version of Python, or says how to get it.
find_python() (
    cd "$root" && export PYENV_VERSION="$1"
    for candidate in "${PYTHON:-}" "python$1" python3 "$(uv python find --system "$1" 2>/dev/null)"; do
        is_python "$candidate" "$1" && exec "$candidate" -c 'import sys; print(sys.executable)'
    done
    echo "This needs Python $1. Get it with 'uv python install $1', or name one with PYTHON=/path/to/python." >&2
    exit 1
)

use_environment() {
    if ! is_python "$root/.venv/bin/python" "$python_version" || [ ! -x "$root/.venv/bin/pip" ]; then
        python=$(find_python "$python_version") || exit 1
        "$python" -m venv --clear "$root/.venv"
    fi
    stamp="$root/.venv/installed-${1:-plain}"
    if ! cmp -s "$root/pyproject.toml" "$stamp"; then
        echo "Installing edgewise into $root/.venv ..." >&2
        "$root/.venv/bin/pip" install --quiet --disable-pip-version-check --editable "$root${1:+[$1]}" >&2
        cp "$root/pyproject.toml" "$stamp"
    fi
    PATH="$root/.venv/bin:$PATH"
    export PATH
}
