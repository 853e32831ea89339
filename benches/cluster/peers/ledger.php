<?php

// The Sales example's order list, as someone who cares for speed would write it by hand.

declare(strict_types=1);

const WEEKDAYS = ['日', '月', '火', '水', '木', '金', '土'];

$database = new PDO('sqlite:' . __DIR__ . '/projects-Z/Sales/data.db', options: [
    PDO::ATTR_PERSISTENT => true,
    // 0x8000 is SQLITE_OPEN_NOMUTEX, which PDO has no name for.
    PDO::SQLITE_ATTR_OPEN_FLAGS => PDO::SQLITE_OPEN_READONLY | 0x8000,
]);
$orders = $database->prepare(
    'SELECT id, day, customer, code, item, qty, unit, price FROM orders WHERE id > ? ORDER BY id LIMIT ?'
);
$orders->bindValue(1, (int) ($_GET['after'] ?? 0), PDO::PARAM_INT);
$orders->bindValue(2, (int) ($_GET['n'] ?? 20), PDO::PARAM_INT);
$orders->execute();

$figure = static fn (string $sign, int $number): string => $number < 0
    ? ' style="color:#ff0000">▲' . number_format(-$number)
    : '>' . $sign . number_format($number);
$reiwa = static fn (string $day): string
    => sprintf('令和%d年%d月%d日', (int) $day - 2018, substr($day, 5, 2), substr($day, 8, 2));

[$rows, $count, $subtotal, $taxes, $first, $last, $days] = ['', 0, 0, 0, '9999', '', []];
while ([$id, $day, $customer, $code, $item, $quantity, $unit, $price] = $orders->fetch(PDO::FETCH_NUM)) {
    $amount = $quantity * $price;
    $tax = intdiv($amount * (str_starts_with($code, 'DR') ? 8 : 10), 100);
    $count++;
    $subtotal += $amount;
    $taxes += $tax;
    if (!isset($days[$day])) {
        $midnight = gmmktime(0, 0, 0, (int) substr($day, 5, 2), (int) substr($day, 8, 2), (int) $day);
        $days[$day] = strtr($day, '-', '/') . '(' . WEEKDAYS[(intdiv($midnight, 86400) + 4) % 7] . ')';
        $first = min($first, $day);
        $last = max($last, $day);
    }
    $number = str_pad((string) $id, 5, '0', STR_PAD_LEFT);
    $customer = htmlspecialchars($customer);
    $code = htmlspecialchars($code);
    $item = htmlspecialchars($item);
    $unit = htmlspecialchars($unit);
    $rows .= "<tr><td class=\"c\">$number</td><td class=\"c\">$days[$day]</td><td>$customer</td><td>$code</td>"
        . "<td>$item</td><td class=\"n\"{$figure('', $quantity)}</td><td class=\"c\">$unit</td>"
        . "<td class=\"n\"{$figure('¥', $price)}</td><td class=\"n b\"{$figure('¥', $amount)}</td>"
        . "<td class=\"n\"{$figure('¥', $tax)}</td></tr>\n";
}
$period = $count === 0 ? '該当する受注はありません' : "{$reiwa($first)} ～ {$reiwa($last)}";
$count = number_format($count);

echo <<<HTML
    <!DOCTYPE html>
    <html lang="ja"><meta charset="utf-8"><title>List</title>
    <style>td{border-bottom:1px solid #c9d3e0}.c{text-align:center}.n{text-align:right}.b{font-weight:700}</style>
    <table>
    <tr class="b"><td colspan="5">受注一覧</td><td colspan="5" class="n">あさぎ機工株式会社</td></tr>
    <tr><td colspan="5">$period</td><td colspan="5" class="n">$count 件</td></tr>
    <tr class="b"><td>番号</td><td>受注日</td><td>得意先</td><td>品番</td><td>品名</td>
    <td>数量</td><td>単位</td><td>単価</td><td>金額</td><td>消費税</td></tr>
    HTML, $rows, <<<HTML
    <tr><td colspan="8" class="n">小計</td><td colspan="2" class="n"{$figure('¥', $subtotal)}</td></tr>
    <tr><td colspan="8" class="n">消費税</td><td colspan="2" class="n"{$figure('¥', $taxes)}</td></tr>
    <tr><td colspan="8" class="n">合計</td><td colspan="2" class="n b"{$figure('¥', $subtotal + $taxes)}</td></tr>
    </table>
    HTML;
