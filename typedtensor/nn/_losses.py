"""The losses as modules, which remember their options."""

from typing import Any, ClassVar, Generic, Literal, cast

from typedtensor._ops.signatures import FloatT
from typedtensor._tensor import Tensor
from typedtensor.nn import functional
from typedtensor.nn._functional.checks import choice
from typedtensor.nn._functional.losses import KL_REDUCTIONS, REDUCTIONS, ReductionName
from typedtensor.nn._module import Module
from typedtensor.nn._variables import Reduction


class _Loss(Module, Generic[Reduction]):
    _reductions: ClassVar[tuple[str, ...]] = REDUCTIONS

    reduction: Reduction

    def __init__(self, *, reduction: ReductionName = "mean") -> None:
        self.reduction = cast(
            Reduction, choice(type(self).__name__, "reduction", reduction, self._reductions)
        )

    @property
    def _mode(self) -> ReductionName:
        return cast(ReductionName, self.reduction)


class _WeightedLoss(_Loss[Reduction]):
    weight: Tensor | None

    def __init__(self, weight: Tensor | None = None, *, reduction: ReductionName = "mean") -> None:
        super().__init__(reduction=reduction)
        self.register_buffer("weight", weight)


class MSELoss(_Loss[Reduction]):
    """Apply `functional.mse_loss`."""

    def __call__(
        self, input: Tensor[FloatT, Any], target: Tensor
    ) -> Tensor[FloatT, tuple[Any, ...]]:
        return functional.mse_loss(input, target, reduction=self._mode)


class L1Loss(_Loss[Reduction]):
    """Apply `functional.l1_loss`."""

    def __call__(
        self, input: Tensor[FloatT, Any], target: Tensor
    ) -> Tensor[FloatT, tuple[Any, ...]]:
        return functional.l1_loss(input, target, reduction=self._mode)


class HuberLoss(_Loss[Reduction]):
    """Apply `functional.huber_loss`."""

    def __init__(self, *, reduction: ReductionName = "mean", delta: float = 1.0) -> None:
        super().__init__(reduction=reduction)
        self.delta = delta

    def __call__(
        self, input: Tensor[FloatT, Any], target: Tensor
    ) -> Tensor[FloatT, tuple[Any, ...]]:
        return functional.huber_loss(input, target, reduction=self._mode, delta=self.delta)


class SmoothL1Loss(_Loss[Reduction]):
    """Apply `functional.smooth_l1_loss`."""

    def __init__(self, *, reduction: ReductionName = "mean", beta: float = 1.0) -> None:
        super().__init__(reduction=reduction)
        self.beta = beta

    def __call__(
        self, input: Tensor[FloatT, Any], target: Tensor
    ) -> Tensor[FloatT, tuple[Any, ...]]:
        return functional.smooth_l1_loss(input, target, reduction=self._mode, beta=self.beta)


class KLDivLoss(_Loss[Reduction]):
    """Apply `functional.kl_div`."""

    _reductions = KL_REDUCTIONS

    def __init__(
        self, *, reduction: ReductionName | Literal["batchmean"] = "mean", log_target: bool = False
    ) -> None:
        super().__init__(reduction=cast(ReductionName, reduction))
        self.log_target = log_target

    def __call__(
        self, input: Tensor[FloatT, Any], target: Tensor
    ) -> Tensor[FloatT, tuple[Any, ...]]:
        return functional.kl_div(input, target, reduction=self._mode, log_target=self.log_target)


class CrossEntropyLoss(_WeightedLoss[Reduction]):
    """Apply `functional.cross_entropy`."""

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        ignore_index: int = -100,
        reduction: ReductionName = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(weight, reduction=reduction)
        self.ignore_index = ignore_index
        self.label_smoothing = label_smoothing

    def __call__(
        self, input: Tensor[FloatT, Any], target: Tensor
    ) -> Tensor[FloatT, tuple[Any, ...]]:
        return functional.cross_entropy(
            input,
            target,
            self.weight,
            ignore_index=self.ignore_index,
            reduction=self._mode,
            label_smoothing=self.label_smoothing,
        )


class NLLLoss(_WeightedLoss[Reduction]):
    """Apply `functional.nll_loss`."""

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        ignore_index: int = -100,
        reduction: ReductionName = "mean",
    ) -> None:
        super().__init__(weight, reduction=reduction)
        self.ignore_index = ignore_index

    def __call__(
        self, input: Tensor[FloatT, Any], target: Tensor
    ) -> Tensor[FloatT, tuple[Any, ...]]:
        return functional.nll_loss(
            input, target, self.weight, ignore_index=self.ignore_index, reduction=self._mode
        )


class BCELoss(_WeightedLoss[Reduction]):
    """Apply `functional.binary_cross_entropy`."""

    def __call__(
        self, input: Tensor[FloatT, Any], target: Tensor
    ) -> Tensor[FloatT, tuple[Any, ...]]:
        return functional.binary_cross_entropy(input, target, self.weight, reduction=self._mode)


class BCEWithLogitsLoss(_WeightedLoss[Reduction]):
    """Apply `functional.binary_cross_entropy_with_logits`."""

    pos_weight: Tensor | None

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        reduction: ReductionName = "mean",
        pos_weight: Tensor | None = None,
    ) -> None:
        super().__init__(weight, reduction=reduction)
        self.register_buffer("pos_weight", pos_weight)

    def __call__(
        self, input: Tensor[FloatT, Any], target: Tensor
    ) -> Tensor[FloatT, tuple[Any, ...]]:
        return functional.binary_cross_entropy_with_logits(
            input, target, self.weight, reduction=self._mode, pos_weight=self.pos_weight
        )
