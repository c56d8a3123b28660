# The manual, which Zensical builds. It loads nothing from another host, so it has no web font and no repository link.
site_name: geoevent_nb
site_description: Replay a recorded feed through ArcGIS GeoEvent Server's processors, with every cache in view
copyright: geoevent_nb is not Esri's, and Esri does not endorse it.
use_directory_urls: false

theme:
  font: false
  icon:
    logo: lucide/route
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}
  features: [content.code.copy, navigation.footer, navigation.indexes, search.highlight, toc.follow]

extra_css: [manual.css]

markdown_extensions:
  - pymdownx.highlight: {pygments_lang_class: true}
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: spacy
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            members: false  # A class shows only the members that its entry lists, and those are what we promise.
            members_order: source
            group_by_category: false
            merge_init_into_class: true
            separate_signature: true
            line_length: 1000  # manual.css wraps a long signature.
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Start here: index.md
  - Lessons: lessons/index.md
  - Guides:
      - guides/index.md
      - Find a fault:
          - guides/exits.md
          - guides/joins.md
          - guides/exports.md
          - guides/lint.md
          - guides/mishaps.md
      - Explore:
          - guides/files.md
          - guides/exploring.md
          - guides/settings.md
          - guides/live.md
          - guides/cluster.md
      - Teach:
          - guides/stepper.md
          - guides/teaching.md
      - Prototype:
          - guides/services.md
          - guides/geofences.md
          - guides/moving-fences.md
          - guides/enrichment.md
          - guides/detectors.md
          - guides/polls.md
          - guides/geometry.md
          - guides/alerts.md
          - guides/extending.md
  - Pitfalls:
      - pitfalls/index.md
      - pitfalls/order.md
      - pitfalls/null-geometry.md
      - pitfalls/throttle.md
      - pitfalls/join-eviction.md
      - pitfalls/stale-value.md
      - pitfalls/orphan.md
  - Reference:
      - reference/index.md
      - reference/feeds.md
      - reference/geofences.md
      - reference/processors.md
      - reference/geometry.md
      - reference/services.md
      - reference/analysis.md
      - reference/mishaps.md
      - reference/exploring.md
      - reference/exports.md
      - reference/layers.md
      - reference/live.md
      - reference/extending.md
      - reference/datasets.md
      - reference/formats.md
      - reference/streams.md
      - reference/expressions.md
      - reference/findings.md
      - reference/command-line.md
  - fidelity.md
  - performance.md
