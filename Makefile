PYTHON ?= python3
BIN := .venv/bin
DATA ?= ../shared/data
FACE_MODEL ?= runs/ict-facekit
TRAIN = $(BIN)/nasion train --face-model $(FACE_MODEL) --real $(DATA)/kinect-six/scans.csv \
	--camera src/nasion/demo/people/camera.json

# glibc would otherwise fault in a step's memory afresh, which adds a tenth to training on a CPU.
default-model: export MALLOC_TRIM_THRESHOLD_ := 1073741824
default-model: export MALLOC_MMAP_THRESHOLD_ := 33554432

.PHONY: demo test lint benchmark speed default-model paper-models detector demo-people

demo: .venv/.core
	$(BIN)/nasion demo

test: .venv/.dev
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: .venv/.benchmark
	$(BIN)/python -m benchmarks.accuracy

speed: .venv/.benchmark
	$(BIN)/python -m benchmarks.speed

# What the package ships, made again. Each needs ICT-FaceKit, which is downloaded once.
default-model: .venv/.dev $(FACE_MODEL)
	$(TRAIN) --recipe default --out runs/first.onnx
	$(TRAIN) --recipe default-finish --start runs/first.onnx --out runs/second.onnx
	$(TRAIN) --recipe default-evidence --start runs/second.onnx --out runs/default.onnx

# Both papers' networks at full size, for a GPU. Run it again to go on after a stop.
paper-models: runs/led3d-flow-paper.onnx runs/sur3d-paper.onnx

runs/led3d-flow-paper.onnx: | .venv/.dev $(FACE_MODEL)
	$(TRAIN) --recipe led3d-flow-paper --out $@

runs/sur3d-paper.onnx: | .venv/.dev $(FACE_MODEL)
	$(TRAIN) --recipe sur3d-paper --out $@ $(SUR3D_OPTIONS)

detector: .venv/.dev $(FACE_MODEL)
	$(BIN)/python -m nasion.training.finder.detector $(FACE_MODEL) runs
	$(BIN)/python -m nasion.training.finder.masks $(FACE_MODEL) runs

demo-people: .venv/.core $(FACE_MODEL)
	$(BIN)/nasion synth runs/demo-people --people 5 --scans 4 --sensor laser --seed 1 \
		--face-model $(FACE_MODEL)

$(FACE_MODEL): | .venv/.core
	$(BIN)/nasion download-ict $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev .venv/.benchmark: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
