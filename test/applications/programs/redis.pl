# By default this client never reconnects, so the application makes a new one after a failure. See ../README.md.
use strict;
use warnings;
use Redis;

$| = 1;
$SIG{PIPE} = 'IGNORE';
my @address = $ENV{SENTINELS} ? (service => $ENV{MASTER_NAME}) : (server => "$ENV{HOST}:6379");
my $redis;

while (my $id = <STDIN>) {
  chomp $id;
  my $written = eval {
    my @sentinels = $ENV{SENTINELS} ? (sentinels => [split /,/, $ENV{SENTINELS}]) : ();
    $redis //= Redis->new(@address, @sentinels, password => $ENV{PASSWORD});
    $redis->rpush($ENV{KEY}, $id);
  };
  undef $redis unless $written;
  print $written ? "ok\n" : 'failed ' . (split /\n/, $@)[0] . "\n";
}
