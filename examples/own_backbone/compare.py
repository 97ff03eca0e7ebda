"""Train small_net.py on generated people, and evaluate it beside the three shipped models."""

import argparse
from pathlib import Path

from nasion import Camera, Recognizer
from nasion.demo import CAMERA, PEOPLE
from nasion.evaluation.datasets import load_dataset
from nasion.evaluation.run import evaluate
from nasion.recognition import shipped_models
from nasion.synthesis.face_models.loading import load_face_model
from nasion.training.pipeline import train
from nasion.training.recipe import load_recipe


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the model file to write")
    parser.add_argument("--set", action="append", default=[], help="a change, as in steps=2000")
    parser.add_argument("--face-model", type=Path, help="by default, the built-in GPMM")
    parser.add_argument("--dataset", type=Path, help="by default, the demo's")
    parser.add_argument("--camera", type=Camera.load, help="the camera of --dataset")
    args = parser.parse_args()

    dataset = load_dataset(*(args.dataset, args.camera) if args.dataset else (PEOPLE, CAMERA))
    recipe = load_recipe(Path(__file__).with_name("recipe.toml"), args.set)
    train(recipe, load_face_model(args.face_model), args.out, notify=print)
    models = [Recognizer(model) for model in (args.out, *shipped_models())]
    print(f"{'Model':12}{'Rank-1':>8}{'EER':>8}")
    for result in evaluate(dataset, models):
        if result.setting.unit == "frame":
            rates = result.to_json()
            print(f"{result.model:12}{rates['rank1']:8.1%}{rates['eer']:8.1%}")


if __name__ == "__main__":
    main()
