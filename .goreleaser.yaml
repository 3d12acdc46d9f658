version: 2
project_name: wb-local

before:
  hooks:
    - env SOURCE_DATE_EPOCH={{ .CommitTimestamp }} packaging/generate.sh

builds:
  - main: ./cmd/wb-local
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    wrap_in_directory: true
    files:
      - LICENSE
      - README.md
      - docs/*
      - { src: packaging/generated/THIRD_PARTY_NOTICES, strip_parent: true }
      - { src: packaging/generated/man/*, dst: man/man1, strip_parent: true }
      - { src: packaging/generated/completions/*, dst: completions, strip_parent: true }

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    maintainer: The wb-local authors
    description: |-
      Merge queue that needs no server
      Lands branches from many git worktrees on one target, in turn, and only
      when the merged tree passes your check.
    license: MIT
    section: vcs
    dependencies: ["git (>= 1:2.38)"]
    contents:
      - { src: LICENSE, dst: /usr/share/doc/wb-local/copyright }
      - { src: README.md, dst: /usr/share/doc/wb-local/README.md }
      - { src: docs/*, dst: /usr/share/doc/wb-local/docs/ }
      - { src: packaging/generated/THIRD_PARTY_NOTICES, dst: /usr/share/doc/wb-local/THIRD_PARTY_NOTICES }
      - { src: packaging/generated/man/*, dst: /usr/share/man/man1/ }
      - { src: packaging/generated/completions/wb-local.bash, dst: /usr/share/bash-completion/completions/wb-local }
      - { src: packaging/generated/completions/_wb-local, dst: /usr/share/zsh/vendor-completions/_wb-local }
      - { src: packaging/generated/completions/wb-local.fish, dst: /usr/share/fish/vendor_completions.d/wb-local.fish }

checksum:
  name_template: checksums.txt

changelog:
  disable: true # CHANGELOG.md is written for users

release:
  disable: true # packages are built here, and published nowhere
