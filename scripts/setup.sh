# shellcheck shell=bash
# Set-up that the scripts share. Source it from the root of the checkout.

# need PROGRAM:PACKAGE...  Installs what is missing when run by root on Debian, or else exits and names it.
need() {
  local pair programs=() packages=()
  for pair in "$@"; do
    if ! command -v "${pair%%:*}" >/dev/null; then
      programs+=("${pair%%:*}")
      packages+=("${pair#*:}")
    fi
  done
  if ((${#programs[@]})) && ! debian_packages "${packages[@]}"; then
    echo "error: not on PATH: ${programs[*]}" >&2
    echo "hint: on Debian or Ubuntu, run: sudo apt-get install ${packages[*]}" >&2
    exit 2
  fi
}

# debian_packages PACKAGE...  Fails unless this is root, as in a container: nothing here asks for a password.
debian_packages() {
  ((EUID == 0)) && command -v apt-get >/dev/null || return
  echo "installing $*" >&2
  apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$@"
}

# python_packages REQUIREMENTS  Installs them in target/venv unless they are there, and puts that first on PATH.
python_packages() {
  local venv=$PWD/target/venv
  local installed=$venv/${1//\//-}
  python3 -c 'import ensurepip' 2>/dev/null || debian_packages python3-venv || true
  if ! "$venv/bin/pip" --version >/dev/null 2>&1 && ! python3 -m venv --clear "$venv"; then
    echo "error: python3 cannot make a virtual environment" >&2
    echo "hint: on Debian or Ubuntu, run: sudo apt-get install python3-venv" >&2
    exit 2
  fi
  if ! cmp -s "$1" "$installed"; then
    "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$1"
    cp "$1" "$installed"
  fi
  export PATH=$venv/bin:$PATH
}

# node_packages FOLDER  Installs what its lock file names, unless that is there.
node_packages() {
  local installed=$1/node_modules/.installed
  if ! cmp -s "$1/package-lock.json" "$installed"; then
    (cd "$1" && npm ci --include=dev --no-audit --no-fund --ignore-scripts)
    cp "$1/package-lock.json" "$installed"
  fi
}
