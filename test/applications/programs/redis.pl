# By default this client never reconnects, so the application makes a new one after a failure. See ../README.md.
use strict;
use warnings;
use Redis;

$| = 1;
$SIG{PIPE} = 'IGNORE';
my @address = $ENV{SENTINELS} ? (service => $ENV{MASTER_NAME}) : (server => "$ENV{HOST}:6379");
my @advised = $ENV{ADVISED} ? (cnx_timeout => 1, read_timeout => 3, write_timeout => 3) : ();
my $redis;

while (my $id = <STDIN>) {
  chomp $id;
  my $written = eval {
    my @sentinels = $ENV{SENTINELS} ? (sentinels => [split /,/, $ENV{SENTINELS}]) : ();
    $redis //= Redis->new(@address, @sentinels, @advised, password => $ENV{PASSWORD});
    $redis->rpush($ENV{KEY}, $id);
  };
  undef $redis unless $written;
  print $written ? "ok\n" : 'failed ' . (split /\n/, $@)[0] . "\n";
}
