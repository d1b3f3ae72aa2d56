site_name: opbench
site_description: Datasets for operator learning, with a stated sampling law, label error and noise
strict: true
use_directory_urls: false  # so that the built site opens from a folder
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
extra_css: [style.css]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.indexes, navigation.sections, toc.integrate]

markdown_extensions:
  - pymdownx.arithmatex: { generic: true }
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., generators]
          options:
            preload_modules: [opbench_generators]
            heading_level: 3
            show_root_heading: true
            show_bases: false
            show_source: false
            separate_signature: true
            members_order: source
            filters: ["!^_"]

nav:
  - Home: index.md
  - concepts.md
  - gallery.md
  - Tutorials:
      - tutorials/generate.md
      - tutorials/train.md
      - tutorials/compare.md
      - tutorials/derivatives.md
      - tutorials/residual.md
      - tutorials/posterior.md
      - examples.md
  - Guides:
      - generating.md
      - loading.md
      - systems.md
      - time.md
      - operator.md
      - exchange.md
      - comparing.md
      - clusters.md
      - extending.md
  - Results:
      - Datasets:
          - datasets/README.md
          - datasets/allen-cahn.md
          - datasets/burgers.md
          - datasets/darcy.md
          - datasets/darcy-3d.md
          - datasets/darcy-channel.md
          - datasets/darcy-dirichlet.md
          - datasets/darcy-fno.md
          - datasets/darcy-lognormal.md
          - datasets/darcy-lshape.md
          - datasets/darcy-rough.md
          - datasets/darcy-smooth.md
          - datasets/elasticity.md
          - datasets/helmholtz.md
          - datasets/kuramoto-sivashinsky.md
          - datasets/navier-stokes.md
          - datasets/navier-stokes-fno.md
          - datasets/obstacle.md
          - datasets/obstacle-1d.md
          - datasets/obstacle-3d.md
          - datasets/obstacle-nonlinear.md
          - datasets/poisson.md
          - datasets/reaction-diffusion.md
          - datasets/regression.md
          - datasets/singular-values.md
      - baselines.md
      - leaderboard.md
      - theory.md
      - performance.md
  - Reference:
      - glossary.md
      - mathematics.md
      - commands.md
      - api.md
      - store-format.md
      - limits.md
      - changelog.md
  - Development: [design.md, solvers.md, contributing.md]
