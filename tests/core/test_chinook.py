"""A schema that nobody here designed, served by a config alone."""

import pytest

from tests.support.shared_data import chinook_script

CONFIG = """
[entity.track]
table = "Track"
index = "$tracks"
fields = ["Name", "UnitPrice"]
one.genre = { table = "Genre", fields = ["Name"] }
one.album = { table = "Album", fields = ["Title"], one.artist = { table = "Artist", fields = ["Name"] } }
many.playlists = { table = "Playlist", through = "PlaylistTrack", fields = ["Name"] }

[entity.customer]
table = "Customer"
index = "$customers"
fields = ["LastName"]
one.rep = { table = "Employee", fields = ["LastName"], ancestors = "ReportsTo" }
"""


def tracks_by_sql(project):
    tracks = {
        str(number): {
            "Name": name,
            "UnitPrice": price,
            "genre": genre and {"Name": genre},
            "album": title and {"Title": title, "artist": {"Name": artist}},
            "playlists": [],
        }
        for number, name, price, genre, title, artist in project.sql("""
            SELECT TrackId, Track.Name, UnitPrice, Genre.Name, Title, Artist.Name FROM Track
            LEFT JOIN Genre USING (GenreId) LEFT JOIN Album USING (AlbumId) LEFT JOIN Artist USING (ArtistId)
        """)
    }
    for number, name in project.sql(
        "SELECT TrackId, Name FROM PlaylistTrack JOIN Playlist USING (PlaylistId) ORDER BY PlaylistId"
    ):
        tracks[str(number)]["playlists"].append({"Name": name})
    return tracks


def customers_by_sql(project):
    customers = {}
    for number, name, employee in project.sql("""
        WITH RECURSIVE chain AS (
            SELECT CustomerId, SupportRepId AS EmployeeId, 0 AS height FROM Customer
            UNION ALL
            SELECT CustomerId, ReportsTo, height + 1 FROM chain JOIN Employee USING (EmployeeId))
        SELECT CustomerId, Customer.LastName, Employee.LastName
        FROM chain JOIN Employee USING (EmployeeId) JOIN Customer USING (CustomerId) ORDER BY height
    """):
        if str(number) in customers:
            customers[str(number)]["rep"]["ancestors"].insert(0, {"LastName": employee})
        else:
            customers[str(number)] = {"LastName": name, "rep": {"LastName": employee, "ancestors": []}}
    return customers


@pytest.mark.mysql_only
@pytest.mark.slow
def test_edits_renames_and_deletes_queued_by_plain_sql(project):
    project.script(chinook_script())
    project.configure(CONFIG)
    project.run("init")
    project.run("backfill")
    assert len(tracks := project.documents("tracks")) == 3503
    assert tracks == tracks_by_sql(project)
    assert project.documents("customers") == customers_by_sql(project)

    project.script("""
        UPDATE Track SET Name = 'Edited', UnitPrice = 2.50, GenreId = NULL WHERE TrackId = 1;
        UPDATE Artist SET Name = 'Renamed' WHERE ArtistId = 90;
        UPDATE Playlist SET Name = 'Everything' WHERE PlaylistId = 1;
        UPDATE Employee SET LastName = 'Chief' WHERE EmployeeId = 1;
        UPDATE Employee SET ReportsTo = 6 WHERE EmployeeId = 3;
        DELETE FROM InvoiceLine WHERE TrackId = 2;
        DELETE FROM PlaylistTrack WHERE TrackId = 2 OR (TrackId = 3 AND PlaylistId = 5);
        DELETE FROM Track WHERE TrackId = 2;
    """)
    project.signal("track", [1, 2, 3])
    project.cascade("track", "Artist", 90)
    project.cascade("track", "Playlist", 1)
    project.cascade("customer", "Employee", 1)
    project.cascade("customer", "Employee", 3)
    project.run("poll", "--drain")

    assert project.documents("tracks") == tracks_by_sql(project) != tracks
    assert project.documents("customers") == customers_by_sql(project)
    assert project.document("customers", 1)["rep"]["ancestors"] == [
        {"LastName": "Chief"},
        {"LastName": "Mitchell"},
    ]
