# From the project's root:  docker build -f docker/Dockerfile -t opbench .
FROM mambaorg/micromamba:2.3.2

# The base image's user is an ordinary one, and owns the environment.
COPY --chown=$MAMBA_USER:$MAMBA_USER environment.yml /tmp/environment.yml
# Without conda's torch, pip brings one with CUDA. The machine that builds the image needs no GPU.
ARG GPU=no
RUN if [ "$GPU" = yes ]; then sed -i /pytorch-cpu/d /tmp/environment.yml; fi \
    && micromamba install --yes --name base --file /tmp/environment.yml \
    && micromamba clean --all --yes

# On PATH, and not only in the entry point, so that Apptainer and srun find it too.
ENV PATH=/opt/conda/bin:$PATH
COPY --chown=$MAMBA_USER:$MAMBA_USER . /tmp/opbench
RUN python -m pip install --no-cache-dir --no-build-isolation /tmp/opbench

# That same user, by number, so that a scheduler can see that it is not root.
USER 57439
WORKDIR /data
CMD ["opbench", "--help"]
