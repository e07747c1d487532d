"""A document's tree, as the config spells it. The descriptions go into the JSON Schema, for editors to show."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

TypeName = Literal["boolean", "text", "keyword", "date", "geo_point", "object", "nested"]
Pairs = dict[str, str]

_OrderBy = Annotated[str | tuple[str, ...], Meta(description='Such as "year desc". Ties go by primary key.')]
_Ancestors = Meta(
    description="The column that names a row's parent in the same table. Adds the list `ancestors`."
)


class AncestorsConfig(Struct, frozen=True, kw_only=True):
    on: Annotated[
        Pairs, Meta(description="A row's column, and the column of its parent that it equals.", min_length=1)
    ]
    relations: Annotated[bool, Meta(description="Give each ancestor the relations too.")] = False


class NodeConfig(Struct, frozen=True, kw_only=True):
    table: str
    fields: Annotated[tuple[str, ...], Meta(description='Columns, or "EXPRESSION AS name".')] = ()
    where: Annotated[
        str | None, Meta(description="An SQL condition on the row. One that fails it is left out.")
    ] = None
    types: Annotated[
        dict[str, TypeName], Meta(description="By output name. It sets the value and the mapping.")
    ] = {}
    one: Annotated[dict[str, RelationConfig], Meta(description="Each adds an object, or null.")] = {}
    many: Annotated[dict[str, RelationConfig], Meta(description="Each adds a list.")] = {}


class JunctionConfig(NodeConfig, frozen=True, kw_only=True):
    parent: Annotated[Pairs | None, Meta(description="The parent's column, and the junction's.")] = None
    child: Annotated[Pairs | None, Meta(description="The junction's column, and the related table's.")] = None
    order_by: _OrderBy = ()
    inline: Annotated[bool, Meta(description="Put its fields into each item, and not under `link`.")] = False


class RelationConfig(NodeConfig, frozen=True, kw_only=True):
    on: Annotated[
        Pairs | None, Meta(description="The parent's column, and this table's. Default: the foreign key.")
    ] = None
    through: Annotated[JunctionConfig | None, Meta(description="A junction table.")] = None
    when: Annotated[str | None, Meta(description="An SQL condition on the parent's row.")] = None
    order_by: _OrderBy = ()
    ancestors: Annotated[str | AncestorsConfig | None, _Ancestors] = None
    require: Annotated[
        Literal["some", "none"] | None, Meta(description="Leave the parent out unless it has some, or none.")
    ] = None
    inline: Annotated[bool, Meta(description="Put its fields into the parent. Only for a `one`.")] = False
    pluck: Annotated[str | None, Meta(description="Give this field in place of each object.")] = None
    key_by: Annotated[str | None, Meta(description="Make an object whose keys are this field's values.")] = (
        None
    )


class VectorConfig(Struct, frozen=True, kw_only=True):
    paths: Annotated[
        tuple[str, ...],
        Meta(description='The fields whose text is embedded, such as "maker.name".', min_length=1),
    ] = field(name="from")
    model: Annotated[
        str | None, Meta(description="A model that fastembed runs. Beside `call`, it only names the model.")
    ] = None
    call: Annotated[
        str | None, Meta(description="module:function, from a list of texts to a list of vectors.")
    ] = None
    dimensions: Annotated[int, Meta(description="The length of each vector.", gt=0, le=16_000)] | None = None


class EntityConfig(NodeConfig, frozen=True, kw_only=True):
    index: Annotated[str, Meta(description="The name that applications search.")]
    key: Annotated[
        str | tuple[str, ...], Meta(description="Unique columns for the _id. Default: the primary key.")
    ] = ()
    for_each: Annotated[
        dict[str, tuple[str | int, ...]],
        Meta(description="One entity for each combination. Use a value as ${name}."),
    ] = {}
    """It is empty once the file has been read."""
    ancestors: Annotated[str | AncestorsConfig | None, _Ancestors] = None
    mapping: Annotated[
        str | None, Meta(description="A JSON file that is laid over the derived index body.")
    ] = None
    transform: Annotated[
        str | None, Meta(description="module:function, from one document to another or None.")
    ] = None
    builder: Annotated[
        str | None, Meta(description="module:factory, which builds documents in place of the tree.")
    ] = None
    vector: Annotated[
        dict[str, VectorConfig], Meta(description="Each adds an embedding of some fields.")
    ] = {}
