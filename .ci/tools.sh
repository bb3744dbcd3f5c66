# Sourced by the checks that install something. Other Rusts come from conda-forge, so that the machine's
# own is left as it is.

# Usage: install_rust VERSION [PACKAGE...]
# Sets `toolchain` to its directory. Each package is taken at the same version.
install_rust() {
    local version=$1 package missing=()
    toolchain=${XDG_CACHE_HOME:-$HOME/.cache}/frameloop/rust-$version
    for package in rust "${@:2}"; do
        compgen -G "$toolchain/conda-meta/$package-$version*.json" >/dev/null || missing+=("$package=$version")
    done
    ((${#missing[@]})) || return 0
    micromamba "$([[ -d $toolchain/conda-meta ]] && echo install || echo create)" \
        --quiet -y -p "$toolchain" -c conda-forge "${missing[@]}"
}

# Usage: install_debian PACKAGE...
install_debian() {
    dpkg -s "$@" &>/dev/null && return
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@"
}

cross_version=1.96.0
