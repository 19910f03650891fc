<?php
// The application that each server runs. A path is /ACTION/MILLISECONDS/NUMBER.

/** Returns the status. The server provides pause() and spawn(). */
function serve(string $path): int
{
    [, $action, $ms, $number] = explode('/', $path) + [2 => 0, 0];
    $ms = (int) $ms;
    profiler_label('number', $number);
    match ($action) {
        'orders' => load_order($ms),
        'refuses' => ask_bank($ms),
        'computes' => compute($ms),
        'gathers' => gather($ms),
        'dies' => throw new DomainException(),
        default => null,
    };
    return ['refuses' => 503, 'nowhere' => 404][$action] ?? 200;
}

function load_order(int $ms): void
{
    static $db = new PDO('sqlite::memory:');
    $db->query('SELECT 1 AS before_wait');
    pause($ms / 2);
    count_me();
    pause($ms / 2);
    $db->query('SELECT 1 AS after_wait');
}

function ask_bank(int $ms): void
{
    pause($ms);
    try {
        throw new LengthException();
    } catch (LengthException) {
    }
}

function compute(int $ms): void
{
    for ($end = hrtime(true) + $ms * 1e6; hrtime(true) < $end;) {
        count_me();
    }
}

function gather(int $ms): void
{
    $isDone = false;
    spawn(function () use ($ms, &$isDone) {
        load_order($ms);
        $isDone = true;
    });
    for (pause($ms); !$isDone;) {
        pause(5);
    }
}

function count_me(): void
{
    $GLOBALS['calls'] = ($GLOBALS['calls'] ?? 0) + 1;
}
