# Built by Zensical: make docs
site_name: skcfl
theme:
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_options: { warn_unknown_params: false }
            filters: ["!^_"]
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Texts and thumbs:
      - tutorials/best-of-n.md
      - tutorials/routing.md
      - tutorials/loop.md
      - text-features.md
  - Lists and ratings:
      - tutorials/star-ratings.md
      - tutorials/ranked-lists.md
      - learning.md
      - trees.md
      - evaluation.md
  - Lists and references:
      - tutorials/speech.md
      - tuning.md
      - metrics.md
  - A decoder:
      - decoding.md
      - real-decoder.md
  - Files:
      - formats.md
      - feedback.md
      - weights.md
  - Reference:
      - scikit-learn.md
      - scale.md
      - plugins.md
      - mathematics.md
      - api.md
  - Measurements:
      - figures.md
      - speed.md
      - data.md
  - Papers repeated:
      - papers/lawrence.md
      - papers/hopkins-may.md
