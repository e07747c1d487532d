
-- Chinook's tracks and their playlist entries, copied until there are enough.
INSERT INTO Track
SELECT seq, Name, AlbumId, MediaTypeId, GenreId, Composer, Milliseconds, Bytes, UnitPrice
FROM ROWS JOIN Track ON TrackId = 1 + seq % 3503 WHERE seq > 3503;
INSERT INTO PlaylistTrack
SELECT PlaylistId, seq FROM ROWS JOIN PlaylistTrack ON TrackId = 1 + seq % 3503 WHERE seq > 3503;
