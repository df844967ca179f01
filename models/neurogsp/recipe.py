"""A recipe: the one typed value that training, validation and the library all fit."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import Discriminator, Field, Tag, TypeAdapter, ValidationError

from neurogsp.errors import InputError
from neurogsp.spec import Spec
from neurogsp.steps.auto import Auto
from neurogsp.steps.gsp import Gsp
from neurogsp.steps.mlp import Mlp
from neurogsp.steps.parametric import Parametric
from neurogsp.steps.pls import Pls
from neurogsp.steps.prepare import Prepare
from neurogsp.steps.sam import Both, Sam
from neurogsp.steps.svd import Svd
from neurogsp.steps.svm import Svm
from neurogsp.steps.t_score import TScore

# A new step is registered by adding it to one of these three.
AnySelector: TypeAlias = Annotated[TScore | Parametric | Sam | Both, Field(discriminator="method")]
AnyReducer: TypeAlias = Annotated[Svd | Pls, Field(discriminator="method")]
AnyClassifier: TypeAlias = Annotated[Auto | Gsp | Svm | Mlp, Field(discriminator="method")]


class Recipe(Spec):
    """The steps, in the order they run. `select` and `reduce` are not done if left out."""

    prepare: Prepare = Prepare()
    select: AnySelector | None = None
    reduce: AnyReducer | None = None
    classifier: AnyClassifier = Auto()
    calibrate: bool = True
    """Fit a temperature and class offsets on out-of-fold scores. `auto` alone always does."""

    def needs_calibration(self, n_features: int) -> bool:
        """A classifier's own calibration does not count after a step that saw the labels."""
        selects = self.select is not None and not self.select.keeps_all(n_features)
        supervised = selects or (self.reduce is not None and self.reduce.sees_labels)
        return self.calibrate and (supervised or not self.classifier.calibrates_itself)


PresetName: TypeAlias = Literal["auto", "ica-gsp", "sulcal-svm"]

PRESETS: Mapping[PresetName, Recipe] = {
    "auto": Recipe(prepare=Prepare(clip=3)),
    "ica-gsp": Recipe(
        select=TScore(threshold=4), reduce=Svd(components=10), classifier=Gsp(machine="mdl")
    ),
    "sulcal-svm": Recipe(reduce=Pls(components=4), classifier=Svm()),
}

# The tags make an error speak of the form that was sent, not of both.
RecipeInput: TypeAlias = Annotated[
    Annotated[PresetName, Tag("preset")] | Annotated[Recipe, Tag("steps")],
    Discriminator(lambda value: "preset" if isinstance(value, str) else "steps"),
]
_INPUT: TypeAdapter[PresetName | Recipe] = TypeAdapter(RecipeInput)


def resolve(recipe: str | Recipe | Mapping[str, Any]) -> Recipe:
    """From a preset's name, a recipe, or a recipe's JSON."""
    if isinstance(recipe, Recipe):
        return recipe
    try:
        parsed = _INPUT.validate_python(recipe)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, ("recipe", *first["loc"][1:])))
        raise InputError(f"{place}: {first['msg']}") from None
    return PRESETS[parsed] if isinstance(parsed, str) else parsed
