version: "2"
run:
  timeout: 10m
  build-tags: [install]
  allow-parallel-runners: true
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - misspell
    - nilerr
    - revive
    - unconvert
  settings:
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
        - name: context-as-argument
        - name: error-return
        - name: indent-error-flow
        - name: unreachable-code
  exclusions:
    presets:
      - std-error-handling
