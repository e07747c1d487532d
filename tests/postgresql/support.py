def follow(project, tables, config):
    """Tables, a config, triggers and a filled index."""
    project.native(tables)
    project.configure(config)
    project.init(triggers=True)
    project.backfill()
    project.assert_in_step()


def arrives(project, statement, index, **options):
    """The write changes the index, and leaves it right."""
    before = project.documents(index)
    project.native(statement, **options)
    project.drain()
    assert not project.outbox("status <> 'done' OR event_type = 'capture_missed'")
    assert project.documents(index) != before, statement
    project.assert_in_step()
