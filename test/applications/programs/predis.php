<?php
// Each write has a client of its own, as each request to a PHP application has. See ../README.md.
require 'Predis/Autoloader.php';
Predis\Autoloader::register();

function connect(): Predis\Client
{
    $timeouts = getenv('ADVISED') ? ['timeout' => 1, 'read_write_timeout' => 3] : [];
    $options = ['parameters' => $timeouts + (getenv('PASSWORD') ? ['password' => getenv('PASSWORD')] : [])];
    if (!getenv('SENTINELS')) {
        return new Predis\Client(['host' => getenv('HOST')], $options);
    }
    $sentinels = array_map(fn ($address) => "tcp://$address", explode(',', getenv('SENTINELS')));
    return new Predis\Client($sentinels, $options + ['replication' => 'sentinel', 'service' => getenv('MASTER_NAME')]);
}

while (($line = fgets(STDIN)) !== false) {
    try {
        connect()->rpush(getenv('KEY'), [trim($line)]);
        echo "ok\n";
    } catch (Exception $error) {
        echo 'failed ', strtok($error->getMessage(), "\n"), "\n";
    }
}
