version: "2"
linters:
  default: standard
  enable: [copyloopvar, errorlint, misspell, nolintlint, revive, unconvert, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
  settings:
    errcheck:
      # A lease that could not be released ends by itself.
      exclude-functions: ["(*github.com/latchkey-kv/latchkey/client.Lease).Unlock"]
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: context-as-argument
        - name: error-return
        - name: error-naming
        - name: indent-error-flow
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-naming
formatters:
  enable: [gofmt]
