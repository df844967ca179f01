"""What can be asked of a validation, a comparison and an evaluation."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Discriminator, Field, Tag, ValidationError, model_validator

from neurogsp.errors import InputError
from neurogsp.recipe import PresetName, Recipe, RecipeInput, resolve
from neurogsp.spec import Spec
from neurogsp.validation.results import BoundName, MetricName, ProtocolName
from neurogsp.validation.schemes import Dropout, KFold, Scheme

USUAL_PERMUTATIONS = 1000
MOST_RECIPES = 20
SpecT = TypeVar("SpecT", bound=Spec)


class PermutationSettings(Spec):
    permutations: int | None = Field(default=None, ge=0, le=100_000)
    """Label shuffles; 0 skips the test. By default 1,000, unless no label can be shuffled."""
    statistic: MetricName = "auc"
    """The metric that the permutation test compares."""
    within_site: bool = True
    """Shuffle within each site, so that recognising the scanner does not count as skill."""


class ValidationSettings(PermutationSettings):
    recipe: RecipeInput = "auto"
    scheme: Scheme = KFold()
    audit: bool | tuple[ProtocolName, ...] = False
    """Also run the papers' leaky protocols: those named, or all that suit the classes."""


class EvaluationSettings(PermutationSettings):
    coverage: float = Field(default=0.9, gt=0, lt=1)
    """The level of the prediction sets that are checked."""


class ComponentSweep(Spec):
    """Paper 2's Figure 8, left: the number of components that `reduce` keeps."""

    over: Literal["components"] = "components"
    values: tuple[Annotated[int, Field(ge=1, le=1000)], ...] = Field(
        default=tuple(range(1, 21)), min_length=1, max_length=50
    )
    bound: BoundName | None = None
    """The bound to show beside each point; by default the scheme's, or `concentration`."""


class SubjectSweep(Spec):
    """Paper 2's Figure 8, right: class-balanced samples of several sizes."""

    over: Literal["subjects"] = "subjects"
    values: tuple[Annotated[int, Field(ge=4)], ...] = Field(min_length=1, max_length=20)
    bound: BoundName | None = None


class DropoutSweep(Spec):
    """Paper 2's Figure 9: the PAC-Bayes bound at several dropout rates."""

    over: Literal["dropout"] = "dropout"
    values: tuple[Dropout, ...] = Field(
        default=(0, 0.25, 0.5, 0.75, 0.95), min_length=1, max_length=20
    )


AnySweep = ComponentSweep | SubjectSweep | DropoutSweep
_Name = Annotated[str, Field(min_length=1, max_length=80)]
_Some = Field(min_length=1, max_length=MOST_RECIPES)


class ComparisonSettings(Spec):
    recipes: Annotated[
        Annotated[dict[_Name, RecipeInput], _Some, Tag("named")]
        | Annotated[list[RecipeInput], _Some, Tag("listed")],
        Discriminator(lambda value: "named" if isinstance(value, dict) else "listed"),
    ]
    """A list, or recipes by the names that the result should use."""
    scheme: Scheme = KFold()
    sweep: Annotated[AnySweep, Field(discriminator="over")] | None = None

    @model_validator(mode="after")
    def _something_to_compare(self) -> Self:
        if len(self.named_recipes()) < 2 and self.sweep is None:
            raise ValueError("give two or more different `recipes`, or a `sweep`")
        return self

    def named_recipes(self) -> dict[str, Recipe]:
        if isinstance(self.recipes, dict):
            return {name: resolve(recipe) for name, recipe in self.recipes.items()}
        return {_name(recipe, i): resolve(recipe) for i, recipe in enumerate(self.recipes)}


def _name(recipe: PresetName | Recipe, position: int) -> str:
    return recipe if isinstance(recipe, str) else f"recipe {position + 1}"


def parse(settings: type[SpecT], **given: Any) -> SpecT:
    """A library call's arguments, checked as a job's are. None stands for the default."""
    try:
        return settings.model_validate({k: v for k, v in given.items() if v is not None})
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"{place}: {first['msg']}" if place else first["msg"]) from None
