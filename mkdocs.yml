# The site loads nothing from the network, and opens from a file:// address as well.
site_name: jaxrl
site_description: A reinforcement-learning engine in JAX
use_directory_urls: false

nav:
  - Home: index.md
  - Getting started:
      - Tutorial: tutorial.md
      - Training: guide.md
      - From Stable-Baselines3 or CleanRL: hyperparameters.md
      - Glossary: glossary.md
  - Algorithms:
      - Finite environments: finite.md
      - Function approximation: approximation.md
      - Observations and units: observations.md
      - Games: games.md
  - Experiments:
      - Sweeps: sweeps.md
      - Runs: runs.md
      - Gymnasium, gymnax and export: ecosystem.md
  - Extending:
      - Changing DQN: changing-dqn.md
      - Your own environment and agent: extending.md
      - Architecture: architecture.md
  - Reference:
      - Commands, configs and scores: reference.md
      - Fields and defaults: fields.md
      - Results: results.md
      - Benchmarks: benchmarks.md
  - Python API:
      - Training and results: api/training.md
      - Base classes and checks: api/core.md
      - Environments: api/envs.md
      - Agents: api/agents.md
      - Components: api/components.md
      - Update rules: api/rules.md
      - Noise: api/noise.md
      - Planning: api/planning.md
      - Gymnasium and export: api/interop.md

theme:
  name: material
  font: false
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - toc.follow

extra_css:
  - site.css

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            docstring_section_style: list
            filters: ["!^_", "^__call__$"]
            group_by_category: false
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            show_symbol_type_heading: true
            signature_crossrefs: true

# `mkdocs build --strict` fails at any warning.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
