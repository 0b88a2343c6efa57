site_name: hrl
strict: true
use_directory_urls: false  # so that the pages open from the disk
theme:
  name: material
  font: false  # no requests to other sites
  features: [content.code.copy, navigation.footer]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
exclude_docs: |
  *.py*
  benchmarks/
hooks: [docs/config_tables.py]
extra_css: [tables.css]
markdown_extensions: [pymdownx.highlight, pymdownx.superfences, tables, toc: {toc_depth: 3}]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_section_style: list
            docstring_options: {returns_multiple_items: false, returns_named_value: false}
            extensions: [docs/api_arguments.py]
            filters: ["!^_", "^__call__$"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - install.md
  - tutorial.md
  - Concepts:
      - concepts/options.md
      - concepts/learning.md
      - concepts/shield.md
      - concepts/guarantee.md
      - concepts/reservations.md
  - methods.md
  - Tasks:
      - tasks/driving.md
      - tasks/steering.md
      - tasks/traffic.md
      - tasks/scenarios.md
      - tasks/learned-options.md
      - tasks/continuous.md
      - tasks/atari.md
  - Guides:
      - guides/experiments.md
      - guides/episodes.md
      - guides/audit.md
      - guides/demonstrations.md
      - guides/own-parts.md
      - guides/library.md
      - guides/sb3.md
      - guides/multi-agent.md
      - guides/export.md
  - Reference:
      - reference/commands.md
      - reference/config.md
      - reference/runs.md
      - reference/benchmark.md
      - reference/recordings.md
      - reference/maps.md
      - reference/speed.md
      - reference/api.md
  - troubleshooting.md
  - cite.md
  - changelog.md
  - Contributing:
      - contributing/architecture.md
      - contributing/developing.md
