-- Few documents, each with 2,000 children.
CREATE TABLE threads (id INT PRIMARY KEY, title VARCHAR(100));
CREATE TABLE posts (id INT AUTO_INCREMENT PRIMARY KEY, thread_id INT REFERENCES threads (id), body TEXT);
INSERT INTO threads SELECT seq, WORDS(4, seq) FROM ROWS;
INSERT INTO posts (thread_id, body) SELECT id, WORDS(6, seq * id) FROM threads, seq_1_to_2000;
