def mapping(project, index="products"):
    (body,) = project.http("GET", f"/{project.index(index)}/_mapping").values()
    return body["mappings"]["properties"]


def after(project, statements):
    """The products, once those writes have arrived."""
    project.script(statements)
    project.drain()
    assert not project.outbox("status <> 'done'")
    project.assert_in_step()
    return project.documents("products")


def found(project, query):
    project.documents("products")
    return {hit["id"] for hit in project.run_json("search", query, "--entity", "product")["hits"]}
