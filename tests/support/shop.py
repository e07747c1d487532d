"""A small schema with every kind of relation, and two entity types whose ids overlap."""

SHOP_SQL = """
CREATE TABLE countries (id INT PRIMARY KEY, name VARCHAR(50));
CREATE TABLE brands (
    id INT PRIMARY KEY, name VARCHAR(50), note VARCHAR(50), country_id INT,
    FOREIGN KEY (country_id) REFERENCES countries (id) ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE products (
    id INT PRIMARY KEY, name VARCHAR(200), price DECIMAL(8, 2), retired BOOL NOT NULL DEFAULT 0,
    stock INT NOT NULL DEFAULT 0, brand_id INT,
    FOREIGN KEY (brand_id) REFERENCES brands (id) ON DELETE SET NULL ON UPDATE CASCADE);
CREATE TABLE reviews (
    id INT PRIMARY KEY, product_id INT, stars INT, approved BOOL NOT NULL DEFAULT 1,
    FOREIGN KEY (product_id) REFERENCES products (id) ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE categories (
    id INT PRIMARY KEY, name VARCHAR(50), parent_id INT,
    FOREIGN KEY (parent_id) REFERENCES categories (id) ON DELETE CASCADE);
CREATE TABLE product_categories (
    product_id INT, category_id INT, PRIMARY KEY (product_id, category_id),
    FOREIGN KEY (product_id) REFERENCES products (id) ON DELETE CASCADE ON UPDATE CASCADE,
    FOREIGN KEY (category_id) REFERENCES categories (id) ON DELETE CASCADE);
CREATE TABLE warehouses (id INT PRIMARY KEY, name VARCHAR(50));

INSERT INTO countries VALUES (1, 'Japan'), (2, 'Italy');
INSERT INTO brands (id, name, country_id) VALUES (1, 'Kaze', 1), (2, 'Sole', 2), (5, 'Yama', 1);
INSERT INTO products (id, name, price, brand_id) VALUES
    (1, 'Kettle', 20.50, 1), (2, 'Teapot', 31.00, 1), (3, 'Grinder', 45.00, 2), (4, 'Cup', 4.00, NULL),
    (5, 'Whisk', 9.90, 5);
INSERT INTO reviews VALUES (1, 1, 5, 1), (2, 1, 1, 0), (3, 3, 4, 1);
INSERT INTO categories VALUES (1, 'Kitchen', NULL), (2, 'Tea', 1), (3, 'Matcha', 2), (4, 'Coffee', 1);
INSERT INTO product_categories VALUES (1, 2), (1, 4), (3, 4), (5, 3);
"""

SHOP_CONFIG = """
[entity.product]
table = "products"
index = "$products"
where = "retired = 0"
fields = ["id", "name", "price"]

[entity.product.one.brand]
table = "brands"
fields = ["name"]

[entity.product.one.brand.one.country]
table = "countries"
fields = ["name"]

[entity.product.many.reviews]
table = "reviews"
where = "approved = 1"
fields = ["stars"]

[entity.product.many.categories]
table = "categories"
through = "product_categories"
fields = ["name"]
ancestors = "parent_id"

[entity.brand]
table = "brands"
index = "$brands"
fields = ["id", "name"]

[entity.brand.one.country]
table = "countries"
fields = ["name"]
"""

MODEL = (
    '[entity.product.vector.meaning]\nfrom = ["name"]\nmodel = "Xenova/all-MiniLM-L6-v2"\ndimensions = 384\n'
)


def add_products(project, count, brand_id=1, first_id=100):
    ids = range(first_id, first_id + count)
    values = ", ".join(f"({number}, 'Item {number}', {brand_id})" for number in ids)
    project.sql(f"INSERT INTO products (id, name, brand_id) VALUES {values}")
    return list(ids)


def with_product_setting(line):
    """The shop's config with one more line in [entity.product]."""
    return SHOP_CONFIG.replace("[entity.product]\n", f"[entity.product]\n{line}\n")
