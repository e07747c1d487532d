-- Documents of about 1 KB from eight tables. shop.py has the rows.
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
