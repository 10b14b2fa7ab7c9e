PYTHON ?= python3
BIN := .venv/bin

.PHONY: accept test quick long slow soak upgrade memory audit-proofs audit-speed audit-scale contracts variants oldest lint docs install pins

accept: install
	$(BIN)/synclab accept --stack local $(ARGS)

# Three at once, since a test on servers spends much of its time waiting.
test: install
	$(BIN)/pytest --numprocesses 3 --dist worksteal -m "not long and not alone" $(ARGS)
	$(BIN)/pytest -m alone $(ARGS)

# The tests that need no server.
quick: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m "not servers and not long" $(ARGS)

# The tests that `make test` leaves out: the benchmarks, the whole matrix of mutants, and the longer proofs on real
# servers, such as most of the bundled scenarios.
long: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m long $(ARGS)

# The bundled scenarios that take minutes on real servers.
slow: install
	$(BIN)/synclab run --tag slow --skip-tag soak --stack local $(ARGS)

# Overlapping faults, about two minutes a seed. It goes on after a seed that fails.
SEEDS ?= 1 2 3 4 5 6 7 8 9 10
soak: install
	@failed=; for seed in $(SEEDS); do \
		$(BIN)/synclab run soak-overlap --stack local --seed $$seed $(ARGS) || failed="$$failed $$seed"; \
	done; test -z "$$failed" || { echo "Seeds that did not pass:$$failed"; exit 1; }

# From the reference of an earlier commit to the one in the working tree.
FROM ?= 1de5015
OLD := .venv-$(FROM)
upgrade: install $(OLD)/simulator/target/old.toml
	$(BIN)/synclab upgrade --from $(OLD)/simulator/target/old.toml $(ARGS)

# That commit with its own pins, and its own target file, in which {python} would mean ours and so today's reference.
$(OLD)/simulator/target/old.toml:
	mkdir -p $(OLD)
	git archive --output $(OLD)/source.tar $(FROM)
	tar -x -f $(OLD)/source.tar -C $(OLD)
	$(MAKE) -C $(OLD) install
	sed 's|{python}|$(abspath $(OLD))/$(BIN)/python|g' $(@D)/reference.toml > $@

# The service's peak memory on 3,000 messages of 900 kB, and on 1,000 dead letters with headers as large.
memory: install
	LARGE_MESSAGES=3000 $(BIN)/pytest tests/reference_sync/test_reference_limits.py -k memory --capture=no $(ARGS)

# The audit of 150,000 cities with each problem planted, from files and from running servers, and of each right sync
# after a soak.
audit-proofs: install
	AUDIT_CITIES=150000 $(BIN)/pytest tests/audit/test_audit_command.py tests/audit/test_running_sync.py tests/audit/soaks.py \
		-k "names_exactly or full_disk or test_running_sync or soaks" --capture=no $(ARGS)

# The audit's time and memory. The dumps take 7 GB in DUMPS, and are kept. RELEASE is the synclab program of 1de5015.
DUMPS ?= runs/audit-dumps
audit-speed: install
	$(BIN)/python -m tests.audit.measure $(DUMPS) speed $(RELEASE)

audit-scale: install
	$(BIN)/python -m tests.audit.measure $(DUMPS) scale

# The tests again, on the oldest versions that pyproject.toml allows. Needs uv.
oldest:
	uv venv --quiet --clear --python $(PYTHON) .venv-oldest
	uv pip install --quiet --python .venv-oldest --resolution lowest-direct --editable .
	.venv-oldest/bin/pytest $(ARGS)

# The example on each of its contracts, right and with a planted bug, through all nine criteria.
contracts: install
	SYNCLAB_ALL_CRITERIA=1 $(BIN)/pytest tests/simulator/target -k "example_passes or planted_bug" $(ARGS)

# Correct syncs on stock defaults, each through the criteria and the scenarios on real servers. It takes hours.
VARIANTS ?= rounded-timestamps letters-without-offsets retry-topic cached-metrics starts-at-latest guid-ids \
	unreadable-offsets long-session commits-every-5s commits-every-minute inbox spring-defaults
variants: install
	@failed=; for name in $(VARIANTS); do \
		$(BIN)/synclab accept --mutant $$name --stack local || failed="$$failed $$name"; \
		for tags in --skip-tag --tag; do \
			$(BIN)/synclab run $$tags slow --mutant $$name --stack local || failed="$$failed $$name"; \
		done; \
	done; test -z "$$failed" || { echo "Variants that did not pass:$$failed"; exit 1; }

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python -m acceptance.checker.page > docs/checks.md
	$(BIN)/python -m scenarios.format.grammar > scenarios/scenario.schema.json

install: .venv/installed

.venv/installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --requirement requirements.txt --editable .
	touch $@

# Needs uv.
pins:
	uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		--output-file requirements.txt pyproject.toml
