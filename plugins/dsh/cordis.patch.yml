# `sidewire run dsh` brings the copy that matches its binary, and DSH does not start with two.
- insert:
    - id: sidewire-bundle
      name: sidewire-plugins
      disabled: !!js process.argv.some((word) => word.endsWith("sidewire-run.yml"))
