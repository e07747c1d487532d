-- Documents of about 1 KB from eight tables. ROWS and WORDS are filled in by datasets.py.
CREATE TABLE countries (id INT PRIMARY KEY, name VARCHAR(60));
CREATE TABLE brands (id INT PRIMARY KEY, name VARCHAR(60), country_id INT REFERENCES countries (id));
CREATE TABLE categories (id INT PRIMARY KEY, name VARCHAR(60));
CREATE TABLE users (id INT PRIMARY KEY, name VARCHAR(60));
CREATE TABLE products (
    id INT PRIMARY KEY, name VARCHAR(100), description TEXT, price DECIMAL(10, 2), added DATETIME,
    stock INT NOT NULL DEFAULT 0, brand_id INT REFERENCES brands (id) ON DELETE SET NULL);
CREATE TABLE images (id INT PRIMARY KEY, product_id INT REFERENCES products (id), path VARCHAR(100));
CREATE TABLE reviews (
    id INT PRIMARY KEY, product_id INT REFERENCES products (id), user_id INT REFERENCES users (id),
    stars INT, body TEXT);
CREATE TABLE product_categories (
    product_id INT REFERENCES products (id), category_id INT REFERENCES categories (id),
    PRIMARY KEY (product_id, category_id));

INSERT INTO countries SELECT seq, WORDS(1, seq) FROM seq_1_to_20;
INSERT INTO brands SELECT seq, WORDS(2, seq), 1 + seq % 20 FROM seq_1_to_1000;
INSERT INTO categories SELECT seq, WORDS(2, -seq) FROM seq_1_to_300;
INSERT INTO users SELECT seq, WORDS(2, seq * 3) FROM seq_1_to_5000;
INSERT INTO products
SELECT seq, WORDS(4, seq), WORDS(50, -seq), seq % 9973 / 10, '2020-01-01' + INTERVAL seq MINUTE, 0, 1 + CRC32(seq) % 1000
FROM ROWS;
INSERT INTO images SELECT seq, seq, CONCAT('img/', MD5(seq), '.jpg') FROM ROWS;
INSERT INTO reviews
SELECT seq * 2 + part, 1 + CRC32(seq * 2 + part) % @size, 1 + CRC32(-seq - part) % 5000, 1 + seq % 5, WORDS(14, seq * 2 + part)
FROM ROWS, (SELECT 0 AS part UNION SELECT 1) AS parts;
INSERT INTO product_categories
SELECT seq, 1 + (CRC32(seq) + part * 7) % 300 FROM ROWS, (SELECT 0 AS part UNION SELECT 1) AS parts;
