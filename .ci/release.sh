# Sourced by the checks that compare the library with its release.

release=de7b604

# Usage: unpack_release DIRECTORY
# The files carry the commit's time, so unpacking them again makes cargo rebuild nothing.
unpack_release() {
    rm -rf "$1"
    mkdir -p "$1"
    git archive "$release" | tar -x -C "$1"
}
