# One image for the server and the workers. torch's own wheels bring CUDA, so it serves GPUs too.
FROM python:3.14-slim

RUN useradd --create-home --uid 1000 twoclicks \
    && install -d -o twoclicks -g twoclicks -m 700 /data /weights /backups \
    && install -d -o twoclicks -g twoclicks -m 755 /secrets

# The libraries are a layer of their own, so that an upgrade seldom downloads them again.
COPY pyproject.toml /source/
RUN python -c "import tomllib; print(*tomllib.load(open('/source/pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" > /source/requirements.txt \
    && pip install --no-cache-dir --requirement /source/requirements.txt
COPY . /source
RUN pip install --no-cache-dir --no-deps /source

USER twoclicks
WORKDIR /data
ENV TWOCLICKS_DATA=/data TWOCLICKS_WEIGHTS=/weights
EXPOSE 8000
CMD ["twoclicks", "serve", "--host", "0.0.0.0"]
