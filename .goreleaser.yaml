# Packs one program that is already built as an archive, npm packages and a wheel. `.ci/run packages` runs this for each
# target, with these variables. See docs/development/releasing.md.
#   TARGET, PROGRAM   the Rust target, and the file that was built for it
#   NATIVE            a sidewire that runs here, to write the completions and man pages
#   VERSION, DIST     the version, and the absolute path of the folder for the packages
version: 2
project_name: sidewire
dist: target/goreleaser

env:
  - STAGE=target/package
  - NPM_OS={{ if contains .Env.TARGET "darwin" }}darwin{{ else if contains .Env.TARGET "windows" }}win32{{ else }}linux{{ end }}
  - NPM_CPU={{ if contains .Env.TARGET "aarch64" }}arm64{{ else }}x64{{ end }}
  # npm accepts a workflow's provenance only if the package names that repository.
  - NPM_FIELDS=version={{ .Env.VERSION }} {{ with index .Env "GITHUB_REPOSITORY" }}repository.url=git+https://github.com/{{ . }}.git{{ end }}

before:
  hooks:
    - rm -rf {{ .Env.STAGE }}
    - mkdir -p {{ .Env.STAGE }}/files/completions
    - sh -ec 'cp -R packaging/npm packaging/npm-platform packaging/pypi $STAGE'

    - sh -ec 'cp -R "$PROGRAM" LICENSE crates/core/data/LICENSE-* ARCHITECTURE.md CHANGELOG.md README.md docs $STAGE/files'
    - sh -ec 'packaging/licenses $TARGET >$STAGE/files/LICENSE-crates'
    - sh -ec '"$NATIVE" completions bash >$STAGE/files/completions/sidewire.bash'
    - sh -ec '"$NATIVE" completions fish >$STAGE/files/completions/sidewire.fish'
    - sh -ec '"$NATIVE" completions zsh >$STAGE/files/completions/_sidewire'
    - sh -ec '"$NATIVE" man $STAGE/files/man/man1'

    - >-
      sh -ec 'cd $STAGE/npm-platform; cp ../files/sidewire* ../files/LICENSE* .;
      npm pkg set $NPM_FIELDS name=sidewire-$NPM_OS-$NPM_CPU "os[]=$NPM_OS" "cpu[]=$NPM_CPU"
      {{ if eq .Env.NPM_OS "linux" }}"libc[]=glibc"{{ end }};
      npm pack --pack-destination "$DIST"'
    - >-
      sh -ec 'cd $STAGE/npm; cp -R ../files/LICENSE ../files/README.md ../files/completions ../files/man .;
      sed -i "s/0\.0\.0/$VERSION/" package.json; npm pkg set $NPM_FIELDS;
      npm pack --pack-destination "$DIST"'
    - >-
      sh -ec 'cd $STAGE/pypi; cp -R ../files/* .;
      hatchling build --target wheel --directory "$DIST"'

builds:
  - builder: rust
    skip: true

archives:
  - name_template: sidewire-{{ .Env.VERSION }}-{{ .Env.TARGET }}
    meta: true
    wrap_in_directory: true
    files: [{ src: target/package/files, dst: . }]

checksum:
  disable: true
