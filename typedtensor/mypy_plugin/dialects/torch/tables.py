"""Which answer each of PyTorch's names gets."""

from collections.abc import Callable
from functools import partial
from typing import Any, Final

from mypy import nodes
from mypy.plugin import AttributeContext, FunctionSigContext, MethodContext, MethodSigContext
from mypy.types import (
    CallableType,
    Instance,
    NoneType,
    ProperType,
    TupleType,
    Type,
    get_proper_type,
)

from typedtensor._rules.shapes import Shape, count_axes, is_ranked, show
from typedtensor._rules.specs import TensorSpec, as_shape, as_tensor
from typedtensor.mypy_plugin.dialects.tables import Tables, answered, written_arguments
from typedtensor.mypy_plugin.dialects.torch import attributes, classes, modules, precision
from typedtensor.mypy_plugin.hooks import ops
from typedtensor.mypy_plugin.hooks.operands import Operands
from typedtensor.mypy_plugin.inference.values import Values
from typedtensor.mypy_plugin.internals.site import Answer, Site
from typedtensor.mypy_plugin.source import writes
from typedtensor.mypy_plugin.source.syntax import receiver
from typedtensor.mypy_plugin.terms.reading import read_tensor
from typedtensor.mypy_plugin.terms.trees import ANY, arms, class_name, rewrite

# mypy knows these by another name than their last.
_RENAMED: Final = {"torch._C._nn.log_sigmoid": "nn.functional.logsigmoid"}
_PLACES: Final = {"torch._C.device", "builtins.str", "builtins.int"}
_RESULTS: Final = "torch.return_types."


class TorchTables(Tables):
    @property
    def fingerprint(self) -> str:
        return " ".join(classes.GENERIC)

    def claims(self, fullname: str) -> bool:
        return super().claims(fullname) or self._module_method(fullname) is not None

    def class_hook(self, fullname: str) -> Callable[[Any], None] | None:
        return classes.class_hook(self._write, fullname)

    def declaring(self, fullname: str) -> Callable[[Any], Type] | None:
        is_documenting = fullname == "torch._C._add_docstr"
        return partial(classes.documented, self._write) if is_documenting else None

    def function_signature(self, fullname: str) -> Answer | None:
        if name := classes.layer_name(fullname):
            return partial(_answering, partial(modules.constructed, name))
        if fullname in _RENAMED:
            return partial(self.call_function, _RENAMED[fullname])
        return super().function_signature(fullname)

    def method_signature(self, fullname: str) -> Answer | None:
        owner, _, name = fullname.rpartition(".")
        layer = classes.layer_name(owner)
        if name in writes.CHANGING and (layer or owner in self.array_type.classes):
            if layer or not name.startswith("__"):
                return partial(_changing, super().method_signature(fullname))
        if layer in classes.CONTAINERS and name in ("__getitem__", "__iter__"):
            return partial(_answering, partial(modules.item_of, name))
        if layer and name in ("__call__", "forward"):
            is_sequence = layer == "Sequential"
            return partial(_answering, modules.through_layers if is_sequence else self._call_layer)
        return self._module_method(fullname) or super().method_signature(fullname)

    def method(self, fullname: str) -> Answer | None:
        return _check_axis if fullname == "torch._C.Size.__getitem__" else self.from_stubs

    def attribute(self, fullname: str) -> Answer | None:
        owner, _, name = fullname.rpartition(".")
        path = self.member_path(fullname)
        if path in self.dialect.attributes and name in self.dialect.queries:
            return partial(self.read_attribute, path)
        if owner.startswith(_RESULTS):
            return partial(_read_result, name)
        if owner.startswith(classes.TORCH_LAYERS) and name == "weight":
            return self._read_weight
        return super().attribute(fullname)

    def held(self, site: Site, access: AttributeContext, found: Type) -> Type:
        return attributes.held(site, access, found)

    def call_method(self, path: str, site: Site, call: MethodSigContext) -> CallableType:
        if call.default_signature.implicit:
            # Without the dialect the receiver may be `Any`, as a loss is before `backward()`.
            site.forgive_untyped_call()
        return super().call_method(path, site, call)

    def call_function(self, path: str, site: Site, call: FunctionSigContext) -> CallableType:
        signature = super().call_function(path, site, call)
        made, result = map(get_proper_type, (call.default_signature.ret_type, signature.ret_type))
        if call.default_signature.is_type_obj() and signature is not call.default_signature:
            assert isinstance(made, Instance)
            assert isinstance(result, Instance)
            return signature.copy_modified(ret_type=made.copy_modified(args=list(result.args)))
        return signature

    def result(self, path: str, site: Site, operands: Operands | None) -> Type | None:
        if operands and path == "Tensor.to":
            operands = _without_devices(site, operands)
        is_open = precision.is_open(site)
        if operands and is_open:
            options = {name: precision.loosened(v) for name, v in operands.options.items()}
            operands = Operands([*map(precision.loosened, operands.args)], options)
        result = super().result(path, site, operands)
        name = path.rpartition(".")[2]
        if name in self.dialect.queries:
            shape = operands and name in ("shape", "size") and _whole_shape(operands)
            _check_unpacking(site, shape or None)
            # As types, sizes would make mypy refuse `sizes[0] = 1`. `Values` knows them anyway.
            return None
        if result is None or site.writes.is_cast(site.node):
            # A cast from what was `Any` must not become redundant.
            return None
        if isinstance(items := get_proper_type(result), TupleType):
            _check_count(site, len(items.items), f"{name} gives {len(items.items)} results")
        return rewrite(result, partial(_loosened, site)) if is_open else result

    def untracked(self, site: Site, declared: Type) -> Type:
        # The stubs say nothing of sizes. Any that are here came with `Self`, as from `layer.to`.
        is_tensor = read_tensor(declared) is not None
        return site.lenient(classes.without_sizes(site.write, declared)) if is_tensor else declared

    def _module_method(self, fullname: str) -> Answer | None:
        """The answer for a method that a class, such as a user's, has from `Module`."""
        owner, _, name = fullname.rpartition(".")
        if name != "__call__" and name not in writes.REGISTERING:
            return None
        symbol = self._write.lookup(owner)
        info = symbol and symbol.node
        definer = info.get_containing_type_info(name) if isinstance(info, nodes.TypeInfo) else None
        if definer is None or definer.fullname != classes.MODULE:
            return None
        return partial(_answering, _call_module) if name == "__call__" else _registering

    def _call_layer(self, site: Site, call: MethodSigContext) -> Type | None:
        settings, operands = modules.settings_of(site, call.type), written_arguments(site, call)
        if settings is None or operands is None:
            return _call_module(site, call)
        operands.args.insert(0, settings)
        return self.result(f"nn.{class_name(call.type).rpartition('.')[2]}.forward", site, operands)

    def _read_weight(self, site: Site, access: AttributeContext) -> Type:
        path = f"nn.{class_name(access.type).rpartition('.')[2]}.weight"
        settings = modules.settings_of(site, access.type)
        if access.is_lvalue or settings is None or path not in self.dialect.layers:
            return access.default_attr_type
        return self.result(path, site, Operands([settings], {})) or access.default_attr_type


def _answering(ask: Callable[[Site, Any], Type | None], site: Site, call: Any) -> CallableType:
    return answered(site, call, lambda: ask(site, call))


def _call_module(site: Site, call: MethodSigContext) -> Type | None:
    result = modules.through_forward(site, call)
    return None if site.writes.is_cast(site.node) else result


def _registering(site: Site, call: MethodSigContext) -> CallableType:
    attributes.register(site, call)
    return call.default_signature


def _changing(answer: Answer | None, site: Site, call: MethodSigContext) -> Type:
    """After `x.unsqueeze_(0)` or `layers.append(...)`, the receiver's type no longer holds."""
    signature = answer(site, call) if answer else call.default_signature
    bare = classes.without_sizes(site.write, call.type)
    if isinstance(target := receiver(site.node), nodes.NameExpr):
        if isinstance(target.node, nodes.Var) and target.node.type:
            site.widen(target, classes.without_sizes(site.write, target.node.type))
    if signature is call.default_signature and call.default_signature.ret_type == call.type:
        return call.default_signature.copy_modified(ret_type=bare)
    return signature


def _without_devices(site: Site, operands: Operands) -> Operands:
    """`x.to(device)` keeps the dtype, which an unknown argument might not."""
    node = site.node
    if not isinstance(node, nodes.CallExpr) or node.arg_kinds[:1] != [nodes.ARG_POS]:
        return operands
    kinds = [arm for arm in arms(site.infer(node.args[0])) if not isinstance(arm, NoneType)]
    if {*map(class_name, kinds)} <= _PLACES:
        return Operands([operands.args[0], None, *operands.args[2:]], operands.options)
    return operands


def _loosened(site: Site, part: ProperType) -> Type | None:
    spec = read_tensor(part) if isinstance(part, Instance) else None
    return site.write.tensor(precision.loosened(spec)) if spec else None  # type: ignore[arg-type]


def _whole_shape(operands: Operands) -> Shape | None:
    is_whole = len(operands.args) == 1 and not operands.options
    return as_tensor(operands.args[0]).shape if is_whole else None


def _check_unpacking(site: Site, shape: Shape | None) -> None:
    if shape is not None and is_ranked(shape):
        _check_count(site, len(shape), f"the shape {show(shape)} has {count_axes(len(shape))}")


def _check_count(site: Site, count: int, words: str) -> None:
    """`b, t = x.shape` must name every axis."""
    targets = site.writes.unpacked_into(site.node) or []
    named = sum(not isinstance(target, nodes.StarExpr) for target in targets)
    if named > count or (named == len(targets) > 0 and named != count):
        site.report("tensor-shape", f"{words}, which cannot be unpacked into {named} names")


def _check_axis(site: Site, call: MethodContext) -> Type:
    """`x.shape[3]`."""
    if isinstance(node := site.node, nodes.IndexExpr):
        values = Values(site, site.recorded_type)
        shape, axis = values.of(node.base), values.of(node.index)
        if isinstance(shape, tuple) and isinstance(axis, int):
            sized = TensorSpec(shape=as_shape(shape), library="torch")
            ops.apply(ops.Op("torch.Tensor.size", ".shape"), site, Operands([sized, axis], {}), ANY)
    return call.default_return_type


def _read_result(name: str, site: Site, access: AttributeContext) -> Type:
    """`x.max(0).values`: the class has a property for each item, in order."""
    result = access.type
    if isinstance(result, TupleType):
        names = result.partial_fallback.type.names
        fields = [n for n, s in names.items() if isinstance(s.node, nodes.Decorator)]
        if name in fields and len(fields) == len(result.items):
            return result.items[fields.index(name)]
    return access.default_attr_type
