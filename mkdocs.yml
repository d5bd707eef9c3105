site_name: da3d-bench
site_description: A benchmark for unsupervised domain adaptation on 3D point clouds
use_directory_urls: false
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  /search.js
extra:
  polyfills: [assets/iframe-worker.js]
extra_css: [site.css]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
  palette:
    - media: "(prefers-color-scheme: light)"
      primary: green
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: green

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - offline
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_if_no_docstring: true
            members_order: source
            heading_level: 3
            separate_signature: true
            show_signature_annotations: true
            merge_init_into_class: true
            line_length: 90

validation:
  anchors: warn
  omitted_files: warn

nav:
  - Start: index.md
  - Benchmark:
      - running.md
      - protocol.md
      - sweeps.md
      - selectors.md
  - Results:
      - findings.md
      - Published results: published.html
      - leaderboard.md
      - statistics.md
      - paper.md
      - performance.md
  - Data:
      - datasets.md
      - own-scans.md
      - segmentation.md
      - formats.md
  - In the field:
      - deploy.md
      - measure-plants.md
      - adapt.md
      - export.md
  - Methods and plugins:
      - methods.md
      - plant-adapt.md
      - pretrained.md
      - catalogue.md
      - plugins.md
      - plugin-reference.md
  - Internals:
      - architecture.md
      - api.md
