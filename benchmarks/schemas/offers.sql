-- Offers are part of a product's document, and go with their brand. Comments go with the comment that they answer.
CREATE TABLE products (id INT PRIMARY KEY);
CREATE TABLE brands (id INT PRIMARY KEY);
CREATE TABLE offers (
    id INT PRIMARY KEY, product_id INT REFERENCES products (id),
    brand_id INT REFERENCES brands (id) ON DELETE CASCADE, price INT);
CREATE TABLE comments (id INT PRIMARY KEY, parent_id INT REFERENCES comments (id) ON DELETE CASCADE, body TEXT);

INSERT INTO products SELECT seq FROM ROWS;
INSERT INTO brands SELECT seq FROM seq_1_to_20;
INSERT INTO offers SELECT seq, 1 + seq % @size, seq DIV 10, 0 FROM seq_10_to_209;
