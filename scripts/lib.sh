# What the scripts share. Each need_* function does nothing if the thing is there, and else says what it installs.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/millrace
VENV=$CACHE/venv
cd "$ROOT"

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2; exit 1; }
have() { command -v "$1" >/dev/null 2>&1; }

# install_packages WHAT APT_PACKAGES DNF_PACKAGES
install_packages() {
    local what=$1 sudo=() packages
    if [ "$(id -u)" -ne 0 ]; then
        have sudo || die "$what is missing, and so is sudo. Have an administrator install: $2 (apt) or $3 (dnf)"
        sudo=(sudo)
    fi
    if have apt-get; then
        read -ra packages <<<"$2"
        say "installing $what: ${sudo[*]:+sudo }apt-get install $2"
        "${sudo[@]}" apt-get update -qq >&2 || say "could not refresh the package lists; trying the old ones"
        "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends "${packages[@]}" >&2
    elif have dnf; then
        read -ra packages <<<"$3"
        say "installing $what: ${sudo[*]:+sudo }dnf install $3"
        "${sudo[@]}" dnf install -qy "${packages[@]}" >&2
    else
        die "$what is missing. Install it with your package manager (on Debian it is: $2), then run this again"
    fi
}

need_rust_target() {
    [ -d "$(rustc --print sysroot)/lib/rustlib/$1" ] && return
    have rustup || die "Rust's $1 target is missing, and there is no rustup to install it with"
    say "installing Rust's $1 target: rustup target add $1"
    rustup target add "$1" >&2
}

need_rust_component() {
    cargo "$1" --version >/dev/null 2>&1 && return
    say "installing $2: rustup component add $2"
    rustup component add "$2" >&2
}

need_postgres() {
    local folder
    for folder in "${MILLRACE_POSTGRES_BIN:-}" /usr/lib/postgresql/*/bin /usr/pgsql-*/bin /usr/local/pgsql/bin; do
        [ -x "$folder/initdb" ] && return
    done
    have initdb || install_packages Postgres postgresql postgresql-server
}

need_build_tools() {
    have cargo || die "Rust is missing; see https://rustup.rs"
    have cc || install_packages "a C compiler" "gcc libc6-dev" gcc
    need_rust_target wasm32-wasip2
}

# need_program PROGRAM DEB DNF. Debian's package would also start a server, so only the one program is taken out of it.
need_program() {
    local folder
    [ -x "$CACHE/bin/$1" ] && return
    mkdir -p "$CACHE/bin"
    if ! have "$1" && have apt-get; then
        say "installing $1, from the $2 package, into $CACHE/bin"
        folder=$(mktemp -d)
        apt-cache show "$2" >/dev/null 2>&1 || $([ "$(id -u)" -eq 0 ] || echo sudo) apt-get update -qq >&2
        (cd "$folder" && apt-get download -qq "$2" && dpkg-deb --extract "$2"_*.deb .) >&2
        mv "$folder"/usr/*bin/"$1" "$CACHE/bin/"
        rm -rf "$folder"
    else
        have "$1" || install_packages "$1" "$2" "$3"
        ln -sf "$(command -v "$1")" "$CACHE/bin/$1"
    fi
}

need_pgbouncer() {
    need_program pgbouncer pgbouncer pgbouncer
    "$CACHE/bin/pgbouncer" --version >/dev/null 2>&1 ||
        install_packages "PgBouncer's libraries" "libc-ares-dev libevent-dev" "c-ares libevent"
}

need_minio() {
    [ -x "${MILLRACE_TEST_MINIO:-$CACHE/minio/bin/minio}" ] && return
    have micromamba || die "the S3 tests need MinIO. Install micromamba, which fetches it from conda-forge, or set MILLRACE_TEST_MINIO to a minio binary"
    say "installing MinIO, from conda-forge's minio-server, into $CACHE/minio"
    micromamba create --quiet --yes --prefix "$CACHE/minio" --channel conda-forge minio-server >&2
}

# It needs a newer Node.js than the UI does, and so gets its own.
need_azurite() {
    local folder=$CACHE/azurite
    [ -x "${MILLRACE_TEST_AZURITE:-$folder/bin}/azurite-blob" ] && return
    have micromamba || die "the Azure tests need Azurite. Install micromamba, which fetches Node.js 22 from conda-forge, or set MILLRACE_TEST_AZURITE to a folder with node and azurite-blob"
    say "installing Node.js 22, from conda-forge, and Azurite, from npm, into $folder"
    micromamba create --quiet --yes --prefix "$folder" --channel conda-forge nodejs=22 >&2
    PATH=$folder/bin:$PATH npm install --global --prefix "$folder" --ignore-scripts --no-audit --no-fund azurite@3.37.0 >&2
}

need_python() {
    python3 -c 'import ensurepip, venv' 2>/dev/null || install_packages Python "python3 python3-venv" python3
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || die "millrace needs Python 3.11 or later"
}

need_venv() {
    local stamp=$VENV/requirements.installed
    cmp -s scripts/requirements.txt "$stamp" && "$VENV/bin/python" -c '' 2>/dev/null && return
    need_python
    # LightGBM's wheel needs it and does not bring it.
    python3 -c 'import ctypes; ctypes.CDLL("libgomp.so.1")' 2>/dev/null || install_packages OpenMP libgomp1 libgomp
    say "installing the Python packages in scripts/requirements.txt into $VENV"
    [ -x "$VENV/bin/pip" ] && "$VENV/bin/python" -c '' 2>/dev/null || python3 -m venv --clear "$VENV"
    "$VENV/bin/python" -m pip install --quiet --disable-pip-version-check -r scripts/requirements.txt >&2
    cp scripts/requirements.txt "$stamp"
}

need_ui_packages() {
    { have node && have npm; } || install_packages Node.js "nodejs npm" "nodejs npm"
    node -e 'const [a, b] = process.versions.node.split(".").map(Number); process.exit(+(a * 100 + b < 2019))' ||
        die "the UI's tools need Node.js 20.19 or later; see https://nodejs.org"
    cmp -s ui/package-lock.json ui/node_modules/lock.installed && return
    say "installing the packages in ui/package-lock.json"
    (cd ui && npm ci --no-audit --no-fund >&2)
    cp ui/package-lock.json ui/node_modules/lock.installed
}

need_test_tools() {
    need_build_tools
    need_rust_target wasm32-wasip1
    need_venv
    have script || install_packages "script(1)" bsdutils util-linux-script
    have faketime || install_packages faketime faketime libfaketime
    have openssl || install_packages OpenSSL openssl openssl
    if ! cargo nextest --version >/dev/null 2>&1; then
        say "installing the test runner: cargo install --locked cargo-nextest"
        cargo install --locked cargo-nextest@0.9.143 >&2
    fi
    need_postgres
    need_program promtool prometheus golang-github-prometheus
    need_pgbouncer
    need_minio
    need_azurite
}
