-- Text keys on every side of every join.
CREATE TABLE lands (code CHAR(4) PRIMARY KEY, name VARCHAR(60));
CREATE TABLE orders (id CHAR(32) PRIMARY KEY, note TEXT, land CHAR(4) REFERENCES lands (code));
CREATE TABLE items (order_id CHAR(32) REFERENCES orders (id), place INT, name VARCHAR(60), PRIMARY KEY (order_id, place));
INSERT INTO lands SELECT CONCAT('L', seq), WORDS(2, seq) FROM seq_1_to_200;
INSERT INTO orders SELECT MD5(seq), WORDS(30, seq), CONCAT('L', 1 + seq % 200) FROM ROWS;
INSERT INTO items SELECT id, seq, WORDS(3, id) FROM orders, seq_1_to_3;
