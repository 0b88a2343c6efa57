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
exclude_docs: "*.py*"
hooks: [docs/config_tables.py]
extra_css: [tables.css]
markdown_extensions: [pymdownx.highlight, pymdownx.superfences, tables, toc]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_section_style: list
            docstring_options: {returns_multiple_items: false, returns_named_value: false}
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
  - Tutorial: tutorial.md
  - How to:
      - how-to/train-on-recordings.md
      - how-to/steer.md
      - how-to/learn-options.md
      - how-to/evaluate.md
      - how-to/resume.md
      - how-to/sweep.md
      - how-to/search.md
      - how-to/fine-tune.md
      - how-to/track.md
      - how-to/tables.md
      - how-to/audit.md
      - how-to/atari.md
      - how-to/continuous.md
      - how-to/demonstrations.md
      - how-to/own-feature.md
      - how-to/own-env.md
      - how-to/own-planner.md
      - how-to/own-reward.md
      - how-to/own-network.md
      - how-to/own-metric.md
      - how-to/train-from-python.md
      - how-to/use-a-policy.md
      - how-to/export.md
      - how-to/several-agents.md
      - how-to/sb3-models.md
      - how-to/imitation.md
  - Concepts:
      - concepts/options.md
      - concepts/learning.md
      - concepts/shield.md
      - concepts/guarantee.md
      - concepts/lanes.md
      - concepts/learned-options.md
  - Reference:
      - reference/commands.md
      - reference/config.md
      - reference/runs.md
      - reference/reports.md
      - reference/audit.md
      - reference/driving.md
      - reference/steering.md
      - reference/recordings.md
      - reference/atari.md
      - reference/envs.md
      - reference/stable-baselines3.md
  - Python API:
      - reference/api/index.md
      - reference/api/options.md
      - reference/api/planners.md
      - reference/api/learning.md
      - reference/api/discriminators.md
      - reference/api/experience.md
      - reference/api/envs.md
      - reference/api/runs.md
  - Results:
      - results/driving.md
      - results/steering.md
      - results/options.md
      - results/continuous.md
      - results/atari.md
      - results/other.md
      - results/speed.md
  - Changelog: changelog.md
  - Contributing:
      - contributing/architecture.md
      - contributing/developing.md
