-- Goes into Login's database, after Login's own seed.sql. All the data is made up.

CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL);

CREATE TABLE products (
  id INTEGER PRIMARY KEY,
  code TEXT NOT NULL UNIQUE,
  name TEXT NOT NULL,
  unit TEXT NOT NULL,
  price INTEGER NOT NULL,
  retired INTEGER NOT NULL DEFAULT 0,
  ProRevision INTEGER NOT NULL DEFAULT 1
);

CREATE TABLE orders (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  customer_id INTEGER NOT NULL REFERENCES customers,
  day DATE NOT NULL,
  subject TEXT NOT NULL,
  shipped INTEGER NOT NULL DEFAULT 0,
  note TEXT,
  total INTEGER NOT NULL DEFAULT 0,
  updated_by TEXT,
  ProRevision INTEGER NOT NULL DEFAULT 1,
  file_name TEXT,
  file_data BLOB
);

CREATE TABLE lines (
  id INTEGER PRIMARY KEY,
  order_id INTEGER NOT NULL REFERENCES orders,
  product_id INTEGER NOT NULL REFERENCES products,
  qty INTEGER NOT NULL,
  price INTEGER NOT NULL
);
CREATE INDEX lines_order ON lines (order_id);

INSERT INTO customers (name) VALUES
  ('見本商事株式会社'), ('株式会社サンプル工業'), ('例示物産株式会社'), ('有限会社ためし設計'), ('架空運輸株式会社');

INSERT INTO products (code, name, unit, price) VALUES
  ('A-101', 'コピー用紙 A4（2,500枚）', '箱', 3200),
  ('A-102', 'コピー用紙 A3（1,500枚）', '箱', 3900),
  ('B-201', 'パイプ式ファイル A4', '冊', 780),
  ('B-202', '油性ボールペン 黒', '本', 110),
  ('C-301', 'トナーカートリッジ', '個', 12800),
  ('D-401', '事務用チェア', '脚', 24500),
  ('D-402', '片袖デスク 幅1200', '台', 46000);

WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 40)
INSERT INTO orders (id, customer_id, day, subject, shipped, updated_by)
SELECT 1000 + i, 1 + i * 3 % 5, date('2026-04-01', (i / 5 * 7 + i % 5 / 2) || ' days'),
  CASE i % 4 WHEN 0 THEN '事務所移転に伴う備品' WHEN 1 THEN '消耗品の定期補充' WHEN 2 THEN '新入社員用の備品' ELSE '展示会の準備' END,
  i < 34 OR i = 36, '営業'
FROM n;

UPDATE orders SET note = '納品は平日の午前中に。' || char(10) || '搬入口は建物の北側です。' WHERE id % 4 = 0;

INSERT INTO lines (order_id, product_id, qty, price)
SELECT orders.id, products.id, 1 + (orders.id + products.id * 7) % iif(price > 10000, 4, 30), price
FROM orders JOIN products ON (orders.id + products.id) % 7 IN (0, 2, 5)
ORDER BY orders.id, products.id;

UPDATE orders SET total = (SELECT sum(qty * price) * 11 / 10 FROM lines WHERE order_id = orders.id);
