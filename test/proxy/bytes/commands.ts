// A use of each command of Redis and Valkey, in an order in which each finds its data. A server that lacks one refuses it.

import { list } from './recording.ts';

/** In the year 2100. */
const SECONDS = 4102444800;
const SCRIPT = 'return {1,"two",{3},redis.call("get",KEYS[1]),redis.status_reply("five"),false}';
/** Of the script `return 1`. */
const SHA = 'e0e1f9fabfc9d4800c877a703b823ac0578ff8db';
const LIBRARY = `#!lua name=lib
redis.register_function{function_name='echo', callback=function(keys, args) return args end, flags={'no-writes'}}`;

const STRINGS = list(`
  SET s 10; SET s 11 GET; SET s 12 NX; GET s; GET missing; APPEND s 0; STRLEN s; INCR s; INCRBY s 5; DECR s; DECRBY s 2
  INCREX s; INCRBYFLOAT s 0.5; GETSET s hello; GETRANGE s 1 3; SUBSTR s 0 1; SETRANGE s 1 a; SETNX t hullo; LCS s t IDX
  SETEX e 100 v; PSETEX e 100000 v; GETEX e PERSIST; GETDEL e; MSET a 1 b 2; MSETNX a 1 c 3; MSETEX 1 c 3; MGET a b z
  DIGEST a; DELEX c IFEQ 3; DELIFEQ b 3; STRALGO LCS KEYS s t
  SETBIT bits 9 1; GETBIT bits 9; BITCOUNT bits; BITPOS bits 1; BITOP XOR bits2 bits s
  BITFIELD bits INCRBY u4 0 3 OVERFLOW FAIL INCRBY u4 0 15; BITFIELD_RO bits GET u4 0
  PFADD hll a b c; PFCOUNT hll; PFMERGE hll2 hll; PFDEBUG ENCODING hll`);

const KEYS = [
  ...list(`
    EXISTS s missing; TYPE s; TTL s; PTTL missing; EXPIRE s 100; PEXPIRE s 100000; EXPIREAT s ${SECONDS}
    PEXPIREAT s ${SECONDS}000; EXPIRETIME s; PEXPIRETIME s; PERSIST s; TOUCH s; COPY s copy; RENAME copy renamed
    RENAMENX renamed s; MOVE renamed 1; DUMP s; KEYS hll2; DBSIZE; DEL a; UNLINK b; OBJECT ENCODING s; OBJECT FREQ s
    OBJECT REFCOUNT s; OBJECT IDLETIME missing; MEMORY USAGE missing; MIGRATE 127.0.0.1 1 missing 0 10
    SELECT 1; RANDOMKEY; SCAN 0; SWAPDB 1 2; FLUSHDB; SELECT 0`),
  ...['RESTORE', 'RESTORE-ASKING'].map((name) => [name, name, '0', '\0\xc0\n\t\0\xbem\x06\x89Z(\0\n']),
];

const LISTS = list(`
  RPUSH l a b c d e f g h i j k l m; LPUSH l z; LPUSHX l y; RPUSHX l n; LLEN l; LINDEX l 1; LINSERT l BEFORE a x; LSET l 0 w
  LPOS l c; LRANGE l 0 -1; LREM l 1 x; LTRIM l 1 -1; LPOP l; RPOP l 2; LPOP missing 2; LMOVE l l2 LEFT RIGHT; RPOPLPUSH l l2
  LMPOP 1 l LEFT; BLPOP l 1; BRPOP l 1; BLMOVE l l2 LEFT LEFT 1; BRPOPLPUSH l l2 1; BLMPOP 1 1 l RIGHT; BLPOP missing 0.01
  SORT l2 ALPHA; SORT_RO l2 ALPHA DESC; GET l`);

const HASHES = list(`
  HSET h a 1 b 2 c 3; HMSET h d 4; HSETNX h a 9; HGET h a; HMGET h a z; HGETALL h; HKEYS h; HVALS h; HLEN h; HSTRLEN h a
  HEXISTS h a; HINCRBY h a 2; HINCRBYFLOAT h a 0.25; HSCAN h 0; HDEL h d; HSET h1 a 1; HRANDFIELD h1 1 WITHVALUES
  HTTL h FIELDS 1 a; HPTTL h FIELDS 2 a z; HEXPIRE h 100 FIELDS 1 a; HPEXPIRE h 100000 FIELDS 1 a
  HEXPIREAT h ${SECONDS} FIELDS 1 a; HPEXPIREAT h ${SECONDS}000 FIELDS 1 b; HEXPIRETIME h FIELDS 1 a
  HPEXPIRETIME h FIELDS 1 b; HPERSIST h FIELDS 1 a; HGETEX h PERSIST FIELDS 1 b; HSETEX h FIELDS 1 e 5; HGETDEL h FIELDS 1 e`);

const SETS = list(`
  SADD x 1 2 3 4; SADD y 3 4 5; SCARD x; SMEMBERS x; SISMEMBER x 1; SMISMEMBER x 1 9; SSCAN x 0; SDIFF x y; SINTER x y
  SUNION x y; SINTERCARD 2 x y; SDIFFSTORE xy x y; SINTERSTORE xy x y; SUNIONSTORE xy x y; SREM x 1; SMOVE x one 2
  SRANDMEMBER one; SPOP one`);

const SORTED_SETS = list(`
  ZADD z 1 a 2.5 b 3 c 4 d 5 e 6 f 7 g 8 h 9 i 10 j 11 k inf l; ZADD z2 1 a; ZCARD z; ZCOUNT z 1 3; ZSCORE z l; ZMSCORE z b no
  ZINCRBY z 0.1 a; ZRANK z b; ZREVRANK z b; ZRANGE z 0 -1 WITHSCORES; ZREVRANGE z 0 1; ZRANGEBYSCORE z 1 3; ZSCAN z 0
  ZREVRANGEBYSCORE z 3 1; ZRANGEBYLEX z2 - +; ZREVRANGEBYLEX z2 + -; ZLEXCOUNT z2 - +; ZRANDMEMBER z2 1 WITHSCORES
  ZDIFF 2 z z2; ZINTER 2 z z2 WITHSCORES; ZUNION 2 z z2; ZINTERCARD 2 z z2; ZDIFFSTORE z3 2 z z2; ZINTERSTORE z3 2 z z2
  ZUNIONSTORE z3 2 z z2; ZRANGESTORE z3 z 0 3; ZREM z3 a; ZREMRANGEBYRANK z3 0 0; ZREMRANGEBYSCORE z3 3 3
  ZREMRANGEBYLEX z2 - +; ZPOPMIN z; ZPOPMAX z 2; ZMPOP 1 z MIN; BZPOPMIN z 1; BZPOPMAX z 1; BZMPOP 1 1 z MAX
  GEOADD g 13.36 38.11 palermo 15.08 37.5 catania; GEODIST g palermo catania km; GEOHASH g palermo; GEOPOS g palermo no
  GEORADIUS g 15 37 200 km WITHDIST; GEORADIUS_RO g 15 37 200 km; GEORADIUSBYMEMBER g palermo 200 km WITHCOORD
  GEORADIUSBYMEMBER_RO g palermo 200 km; GEOSEARCH g FROMLONLAT 15 37 BYBOX 400 400 km ASC
  GEOSEARCHSTORE g2 g FROMMEMBER palermo BYRADIUS 10 km`);

const STREAMS = list(`
  XADD st 1-1 a 1; XADD st 2-1 b 2; XADD st 3-1 c 3; XADD st 4-1 d 4; XLEN st; XRANGE st - +; XREVRANGE st + - COUNT 1
  XREAD STREAMS st 0; XREAD BLOCK 10 STREAMS st $; XGROUP CREATE st g $; XGROUP SETID st g 0; XINFO CONSUMERS st g
  XGROUP CREATECONSUMER st g me; XREADGROUP GROUP g me STREAMS st >; XPENDING st g; XCLAIM st g you 0 1-1
  XAUTOCLAIM st g you 0 0; XACK st g 1-1; XACKDEL st g IDS 1 2-1; XNACK st g FAIL IDS 1 3-1; XINFO GROUPS st; XINFO STREAM st
  XGROUP DELCONSUMER st g me; XGROUP DESTROY st g; XDEL st 1-1; XDELEX st IDS 1 3-1; XCFGSET st IDMP-DURATION 100
  XIDMPRECORD st producer item 4-1; XSETID st 9-9; XTRIM st MAXLEN 0`);

const ARRAYS = list(`
  ARSET ar 0 a b c; ARMSET ar 5 f 7 h; ARGET ar 1; ARMGET ar 0 4; ARGETRANGE ar 0 7; ARLEN ar; ARCOUNT ar; ARSCAN ar 0 7
  ARGREP ar 0 7 EXACT a; AROP ar 0 7 USED; ARINFO ar; ARSEEK ar 8; ARINSERT ar i; ARNEXT ar; ARLASTITEMS ar 2; ARDEL ar 0
  ARDELRANGE ar 1 2; ARRING ring 2 a b c`);

/** The commands of a module, which Redis 8 has built in. */
const VECTOR_SETS = list(`
  VADD v VALUES 2 1 0.5 one; VCARD v; VDIM v; VEMB v one; VSETATTR v one {"a":1}; VGETATTR v one; VISMEMBER v one
  VRANDMEMBER v; VRANGE v - + 10; VSIM v ELE one WITHSCORES; VLINKS v none; VINFO missing; VREM v one`);

const SCRIPTS = [
  ['EVAL', SCRIPT, '1', 's'],
  ['EVAL_RO', SCRIPT, '1', 's'],
  ['EVAL', 'redis.setresp(3) return {{double=1.5},{map={a=true}},{set={b=1}},redis.error_reply("MY own")}', '0'],
  ['EVAL', 'return redis.error_reply("READONLY says the script")', '0'],
  ['EVAL', 'redis.call("incr","half") return redis.call("incr","l2")', '0'],
  ['SCRIPT', 'LOAD', 'return 1'],
  ...list(
    `EVALSHA ${SHA} 0; EVALSHA_RO ${SHA} 0; SCRIPT EXISTS ${SHA} no; SCRIPT SHOW ${SHA}; SCRIPT KILL; SCRIPT DEBUG NO`,
  ),
  ...list(`SCRIPT FLUSH; EVALSHA ${SHA} 0; GET half`),
  ['FUNCTION', 'LOAD', LIBRARY],
  ...list(`
    FCALL echo 0 a b; FCALL_RO echo 0 c; FUNCTION LIST WITHCODE; FUNCTION STATS; FUNCTION DUMP; FUNCTION RESTORE spoiled
    FUNCTION KILL; FUNCTION DELETE lib; FUNCTION FLUSH`),
];

const CONNECTION = list(`
  PING; ECHO hello; AUTH wrong; CLIENT SETNAME me; CLIENT GETNAME; CLIENT SETINFO LIB-NAME test; CLIENT NO-EVICT on
  CLIENT NO-TOUCH off; CLIENT CAPA other; CLIENT IMPORT-SOURCE off; CLIENT TRACKING ON OPTIN; CLIENT CACHING YES
  CLIENT TRACKINGINFO; CLIENT GETREDIR; CLIENT TRACKING OFF; CLIENT REPLY ON; CLIENT UNBLOCK 999999; CLIENT KILL ID 999999
  CLIENT PAUSE 0 WRITE; CLIENT UNPAUSE; READONLY; READWRITE; ASKING; WATCH s; UNWATCH; EXEC; DISCARD; SET w 1; WAIT 1 0
  WAITAOF 1 0 0; PUBLISH c m; SPUBLISH c m; PUBSUB CHANNELS c*; PUBSUB NUMSUB c; PUBSUB NUMPAT; PUBSUB SHARDCHANNELS
  PUBSUB SHARDNUMSUB c; UNSUBSCRIBE; PUNSUBSCRIBE p; SUNSUBSCRIBE; REPLCONF capa eof`);

const SERVER = list(`
  ACL SETUSER guest on >word +get ~*; ACL GETUSER guest; ACL DRYRUN guest SET a 1; ACL USERS; ACL LIST; ACL DELUSER guest
  ACL WHOAMI; ACL CAT; ACL LOG RESET; ACL LOAD; ACL SAVE; COMMAND COUNT; COMMAND INFO get; COMMAND DOCS set; COMMAND
  COMMAND LIST FILTERBY PATTERN xr*; COMMAND GETKEYS MSET a 1; COMMAND GETKEYSANDFLAGS GET a; CONFIG GET maxmemory
  CONFIG SET slowlog-max-len 100; DEBUG SLEEP 0; LATENCY RESET; LATENCY LATEST; LATENCY HISTORY command
  LATENCY GRAPH command; LATENCY DOCTOR; LATENCY HISTOGRAM none; SLOWLOG RESET; SLOWLOG GET 0; COMMANDLOG RESET slow
  COMMANDLOG GET 0 slow; HOTKEYS START METRICS 1 CPU; HOTKEYS STOP; HOTKEYS RESET; HOTKEYS GET; MEMORY PURGE; MODULE LIST
  MODULE UNLOAD none; FAILOVER ABORT; TRIMSLOTS RANGES 1 0 0; CLUSTERSCAN 0; NO-SUCH-COMMAND a b; CLIENT NO-SUCH; GET; FLUSHALL`);

/** Each gets one reply, which is the same in every run. */
export const COMMANDS = [
  STRINGS,
  KEYS,
  LISTS,
  HASHES,
  SETS,
  SORTED_SETS,
  STREAMS,
  ARRAYS,
  VECTOR_SETS,
  SCRIPTS,
  CONNECTION,
  SERVER,
].flat();

/** These tell of the time, of chance or of a connection's id, and so no two runs give the same bytes. Their types are compared. */
export const EVER_CHANGING = list(`
  TIME; LASTSAVE; INFO; ROLE; LOLWUT; HELLO; ACL GENPASS; CLIENT ID; CLIENT INFO; CLIENT LIST; MEMORY DOCTOR; MEMORY STATS
  MEMORY MALLOC-STATS; SLOWLOG LEN; COMMANDLOG LEN slow`);

/** By the reason why they are not run. */
export const LEFT_OUT = {
  'They would take the primary from its group.': list('shutdown; replicaof; slaveof'),
  'They would change what the agent reads or writes.': list('config|rewrite; config|resetstat'),
  'Their reply depends on whether the last of them has ended.': list('save; bgsave; bgrewriteaof'),
  'They need the file of a module.': list('module|load; module|loadex'),
  'It keeps Redis busy for a second.': ['pfselftest'],
};
