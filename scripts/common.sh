# What `scripts/check-promises`, `scripts/record-release` and `scripts/test-python` share.

root=$(cd "$(dirname "$0")/.." && pwd -P)
target=${CARGO_TARGET_DIR:-$root/target}
work=$(cd "$(mktemp -d)" && pwd -P)
trap 'rm -rf "$work"' EXIT

fail() {
    echo "$0: $1" >&2
    exit 1
}

# Shows a command's messages only if it fails.
quietly() {
    "$@" 2>"$work/log" || {
        cat "$work/log" >&2
        fail "${label:+$label: }this failed: $*"
    }
}

require_commit() {
    git -C "$root" cat-file -e "$commit^{commit}" 2>/dev/null && return
    # CI services often make a shallow clone.
    git -C "$root" fetch --quiet origin "$commit" ||
        fail "the release's commit $commit is missing: run this in a clone with the project's history"
}

# unpack FOLDER LABEL [PATH...]: the release's files, with `+LABEL` after each package's version.
#
# Cargo knows a workspace's package by its name, its version and its path within the workspace.
# Without the label, it would take today's builds for the release's, and the other way round.
unpack() {
    rm -rf "$1"
    mkdir -p "$1"
    git -C "$root" archive "$commit" "${@:3}" | tar -x -C "$1"
    sed -i -E "s/^(version = \"[^\"]*)\"/\1+$2\"/" "$1/Cargo.toml"
    cp "$root/Cargo.lock" "$1"
}

# cargo_in FOLDER ARGUMENTS...: reuses the workspace's dependencies, but leaves its programs alone.
cargo_in() (
    cd "$1"
    CARGO_BUILD_BUILD_DIR=$target CARGO_TARGET_DIR=target CARGO_INCREMENTAL=0 \
        quietly cargo "${@:2}"
)

# With the examples, the programs have the tests' features, and are built already.
build_today() {
    cargo build --quiet --locked --manifest-path "$root/Cargo.toml" --workspace --bins --examples
}

# share_builds CRATE
share_builds() {
    "$root/scripts/share-builds" >>"$1/Cargo.toml"
}

# only_member FOLDER MEMBER: edits a copy of a workspace, so that it has only this member, and takes
# the other crates from this checkout.
only_member() {
    local checkout
    checkout=$(realpath --relative-to "$1" "$root")
    sed -i -E \
        -e '/^members = \[$/,/^\]$/c members = ["'"$2"'"]' \
        -e 's|^(sonic[a-z-]* = \{ path = ")([^"]+"), version = "[^"]+"|\1'"$checkout"'/\2|' \
        "$1/Cargo.toml"
    share_builds "$1/$2"
    # Examples are built with the tests' helpers, which use internal crates. An empty crate will do.
    cargo_in "$1" new --vcs none --lib --name sonic-tests tests
    cargo_in "$1" update --workspace
}

# Makes `$producers`, a copy of today's. Built in place, their module would have features of its
# own, and so would compile Arrow and the runtime again.
copy_producers() {
    producers=$target/module/producers
    rm -rf "$target/module"
    mkdir -p "$target/module"
    cp -R "$root"/{Cargo.toml,Cargo.lock,README.md,models,producers} "$target/module"
    only_member "$target/module" producers
}

# Makes `$package`, a copy of what the root's `pyproject.toml` builds, for the same reason.
copy_package() {
    package=$target/package-source
    rm -rf "$package"
    mkdir -p "$package"
    cp -R "$root"/{Cargo.toml,Cargo.lock,LICENSE-*,README.md,pyproject.toml,sonic-wheel} "$package"
    mkdir "$package/sonic-python"
    cp -R "$root/sonic-python/python" "$package/sonic-python"
    only_member "$package" sonic-wheel
}

require_label() {
    [[ $("$1" --version) = *"+$2" ]] || fail "$1 should be the build $2, not $("$1" --version)"
}

# The jobs of `sonic-producers` whose results for the sample are recorded.
sample_jobs=(deepmet 'deepmet --ignore-leptons' facile particlenet)

# Stands for the path of the runtime in a recorded scaffold.
checkout_mark=@CHECKOUT@

# replace_in FOLDER OLD NEW
replace_in() {
    grep --recursive --files-with-matches --null --fixed-strings "$2" "$1" |
        xargs -0 sed -i "s|$2|$3|g"
}

# Has the libraries for Parquet and ROOT, once `scripts/setup` has run.
python=$root/.cache/analysis/bin/python

# install_module PRODUCERS: puts their Python module in `$work/python`.
install_module() {
    PATH=${python%/*}:$PATH MATURIN_PEP517_ARGS="--profile dev" \
        CARGO_BUILD_BUILD_DIR=$target CARGO_TARGET_DIR=$target/generated \
        quietly "$python" -m pip install --quiet --no-deps --no-build-isolation \
        --target "$work/python" "$1"
}

# Sets `label`, `release`, `archive` and `api` for `commit`, and unpacks its source.
select_release() {
    require_commit
    label=${commit:0:7}
    # The producers hold the path of their models, so a build is reused only in the same folder.
    release=$target/releases/$label
    archive=$root/tests/releases/$label.tar.xz
    api=$root/tests/releases/$label.api
    unpack "$release" "$label"
}
