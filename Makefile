ENV ?= $(CURDIR)/.conda
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
RUN := PATH="$(ENV)/bin:$$PATH"
READY := $(ENV)/.ready
# The tests start hundreds of Pythons, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: test quick docs test-pip faults bench resolve

test: $(READY) docs
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports
	$(RUN) OMP_NUM_THREADS=1 pytest -n 2 --dist loadfile --max-worker-restart 0

# For daily work: no test of MPI, of killed runs, of resolving, of fitting, of derivatives or of the docs.
SLOW := docs faults own_equation rates recipes registry resolve run stale_code features harder_recipes benchmarks fields
quick: $(READY)
	$(RUN) ruff check .
	$(RUN) mypy
	$(RUN) OMP_NUM_THREADS=1 pytest -n 2 --quiet $(SLOW:%=--ignore tests/test_%.py) \
		--ignore tests/solvers/test_bounded.py --ignore tests/ranking --ignore tests/baselines \
		--ignore tests/function --ignore tests/systems --ignore tests/evolution

docs: $(READY)
	$(RUN) NO_MKDOCS_2_WARNING=1 mkdocs build

# The pip install alone: a wheel in new virtual environments, without dolfinx, MPI or a compiler.
test-pip:
	bash tests/pip_install.sh

# The long version of the tests that kill runs.
faults: $(READY)
	$(RUN) OMP_NUM_THREADS=1 OPBENCH_KILLS=100 pytest -n 2 tests/test_faults.py

bench: $(READY)
	$(RUN) python benchmarks/run.py $(ARGS)

# After a change to a built-in recipe, or to how recipes are resolved.
resolve: $(READY)
	$(RUN) python tools/resolve_recipes.py

$(READY): environment.yml pyproject.toml
ifeq ($(CONDA),)
	@echo "No conda tool is on PATH. Install micromamba (or mamba, or conda), and run make again." >&2
	@exit 1
endif
	$(CONDA) env $(if $(wildcard $(ENV)/conda-meta),update,create --yes) --quiet --prefix "$(ENV)" --file environment.yml
	$(RUN) python -m pip install --quiet --no-build-isolation --editable .
	# It pins an fsspec that is older than ours, and works with ours.
	$(RUN) python -m pip install --quiet --no-deps the_well
	touch "$@"
