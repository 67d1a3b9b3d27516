# shellcheck shell=bash
# shellcheck disable=SC2034 # the variables are for the scripts that source this
# What the packaging scripts share.

# shellcheck source=scripts/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/../common.sh"

top=$(dirname "$scripts")
dist=$top/dist
release=$dist/release
version=$(sed -n 's/^var Version = "\(.*\)"$/\1/p' "$top/pkg/internal/config/config.go")
# The release of perftest whose options we offer, as the packages provide it.
provided=26.04.17
# What the binaries of a release need at most.
oldest_glibc=2.28 oldest_rdma_core=28
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# The flags of a make that called us are not meant for the builds that we start.
unset MAKEFLAGS MAKELEVEL

grep -qF "perftest-go ($version)" <(head -n 1 "$top/debian/changelog") ||
	die "debian/changelog is not of version $version"
grep -qx "Version: *$version" "$top/rpm/perftest-go.spec" || die "rpm/perftest-go.spec is not of version $version"

# modules prints the Go modules that are linked into the tools.
modules() { go -C "$top" list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}' ./cmd/... | sort -u; }

# notices prints the licences of Go and of those modules.
notices() {
	local name directory
	{
		echo "Go $(go env GOROOT)"
		modules | xargs go -C "$top" list -m -f '{{.Path}} {{.Dir}}'
	} | while read -r name directory; do
		printf '======== %s\n\n' "$name"
		# Debian's Go keeps its licence elsewhere. That of x/sys is the same.
		[[ $name != Go || -e $directory/LICENSE ]] || directory=$(go -C "$top" list -m -f '{{.Dir}}' golang.org/x/sys)
		cat "$directory"/LICENSE*
		[[ ! -e $directory/NOTICE ]] || cat "$directory/NOTICE"
		echo
	done
}

# units prints the names of the systemd units.
units() { basename -a "$top"/debian/perftest-go.*.service | sed 's/^perftest-go\.//' | sort; }

# handles_units DEB checks that a package stops the units when it is removed, and neither starts nor enables them.
handles_units() {
	local postinst unit
	dpkg-deb --info "$1" prerm | grep -F "deb-systemd-invoke stop $(units | xargs)" >/dev/null ||
		die "removing $1 does not stop the units"
	postinst=$(dpkg-deb --info "$1" postinst)
	for unit in $(units); do
		# These are what dh_installsystemd writes for --no-enable, and for --no-start.
		[[ $postinst == *"debian-installed '$unit'"* && $postinst == *"try-restart '$unit'"* ]] ||
			die "installing $1 enables or starts $unit"
	done
}

# cpu_of ARCH prints the kernel's name for one of Debian's architectures.
cpu_of() { dpkg-architecture -a "$1" -q DEB_HOST_GNU_CPU 2>/dev/null; }

# copy_source DIRECTORY copies the working tree, without what was built in it.
copy_source() {
	mkdir -p "$1"
	tar -c -C "$top" --exclude=./{.git,bin,build,dist} . | tar -x -C "$1" --no-same-owner
}
