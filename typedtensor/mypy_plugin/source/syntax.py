"""Questions about one piece of a program's syntax."""

from collections.abc import Iterator, Sequence

from mypy import nodes
from mypy.nodes import Context, Expression, Statement
from mypy.operators import op_methods


def last_name(node: Context) -> str:
    """`b` for `b`, `a.b` and a call of either; empty for anything else."""
    if isinstance(node, nodes.CallExpr):
        node = node.callee
    return node.name if isinstance(node, nodes.NameExpr | nodes.MemberExpr) else ""


def full_name(expression: Expression) -> str:
    """The module and name to which a reference resolves; empty for anything else."""
    return expression.fullname if isinstance(expression, nodes.RefExpr) else ""


def is_none(expression: Expression) -> bool:
    return full_name(expression) == "builtins.None"


def is_self(expression: Expression) -> bool:
    variable = expression.node if isinstance(expression, nodes.NameExpr) else None
    return isinstance(variable, nodes.Var) and variable.is_self


def is_number(expression: Expression) -> bool:
    if isinstance(expression, nodes.UnaryExpr):
        return is_number(expression.expr)
    return isinstance(expression, nodes.IntExpr | nodes.FloatExpr)


def receiver(node: Context) -> Expression | None:
    """`a` in `a.method(...)`, `a[i]`, `a[i] = b` and `a += b`."""
    match node:
        case nodes.CallExpr(callee=nodes.MemberExpr(expr=found)):
            return found
        case nodes.OperatorAssignmentStmt(lvalue=found) | nodes.IndexExpr(base=found):
            return found
        case nodes.AssignmentStmt(lvalues=[nodes.IndexExpr(base=found)]):
            return found
    return None


def operand_expressions(node: Context, method: str) -> tuple[Expression | None, Expression | None]:
    """The receiver of a method call, or the two sides of an operator."""
    match node:
        case nodes.CallExpr(callee=nodes.MemberExpr() as callee) if callee.name == method:
            return callee.expr, None
        case _ if method in ("__iter__", "__setitem__"):
            # The node is what is iterated over, or a whole statement.
            return None, None
        case nodes.IndexExpr():
            return node.base, None
        case nodes.OpExpr():
            return node.left, node.right
        case nodes.ComparisonExpr(operands=[left, right]):
            return left, right
        case nodes.UnaryExpr():
            return node.expr, None
        case nodes.OperatorAssignmentStmt():
            return node.lvalue, node.rvalue
    return None, None


def is_reflection(node: Context, method: str) -> bool:
    """Whether a method belongs to the right side of an operator, as `x.__gt__` does in `0 < x`."""
    match node:
        case nodes.OpExpr(op=symbol) | nodes.ComparisonExpr(operators=[symbol, *_]):
            return method != op_methods.get(symbol)
    return False


def spans(node: nodes.Context, line: int) -> bool:
    return node.line <= line <= (node.end_line or node.line)


def contains(outer: Context, node: Context) -> bool:
    end = outer.end_line or outer.line, outer.end_column or 0
    return (outer.line, outer.column) <= (node.line, node.column) < end


def statements(
    body: Sequence[Statement | None], into_functions: bool = True
) -> Iterator[Statement]:
    """The statements of a body, and all that are nested in them."""
    for statement in filter(None, body):
        yield statement
        if into_functions or not isinstance(statement, nodes.FuncDef):
            yield from statements(_nested(statement), into_functions)


def _nested(statement: Statement) -> Sequence[Statement | None]:
    match statement:
        case nodes.AssignmentStmt() | nodes.ReturnStmt() | nodes.ExpressionStmt():
            return ()
        case nodes.Block():
            return statement.body
        case nodes.IfStmt():
            return [*statement.body, statement.else_body]
        case nodes.ForStmt() | nodes.WhileStmt():
            return [statement.body, statement.else_body]
        case nodes.WithStmt() | nodes.FuncDef():
            return [statement.body]
        case nodes.TryStmt():
            others = [statement.else_body, statement.finally_body]
            return [statement.body, *statement.handlers, *others]
        case nodes.MatchStmt():
            return statement.bodies
        case nodes.ClassDef():
            return [statement.defs]
        case nodes.Decorator():
            return [statement.func]
        case nodes.OverloadedFuncDef():
            return [*statement.items, statement.impl]
    return ()
