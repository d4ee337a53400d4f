# One site. Build from the repository's root: docker build -f clients/Dockerfile .
FROM python:3.12-slim

WORKDIR /source
COPY pyproject.toml README.md ./
COPY fedrobust fedrobust
RUN pip install --no-cache-dir ".[privacy]"

RUN useradd --create-home --uid 1000 fedrobust
USER fedrobust
WORKDIR /home/fedrobust
# A new volume takes its owner and mode from the folder that it is mounted on.
RUN mkdir -m 700 site public
COPY clients/example_data.py ./

CMD ["fedrobust", "site", "--help"]
