site_name: errframe
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions: [pymdownx.highlight, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            show_bases: false
            members_order: source
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - Guide:
      - reading-the-numbers.md
      - segments.md
      - diagnosis.md
      - claims.md
      - forecasts.md
      - scales-and-units.md
      - comparing.md
      - quantiles.md
      - change.md
      - tuning.md
      - report.md
      - charts.md
      - large-data.md
  - Reference:
      - input.md
      - metrics.md
      - coming-from.md
      - performance.md
      - calibration.md
      - api.md
