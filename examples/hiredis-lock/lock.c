/*
 * The usual Redis lock on hiredis, with nothing in it that is special to Latchkey.
 * Each round takes the lock and adds one to "counter" by a read and a write, which
 * would lose updates if two copies of this program ever held the lock at once.
 *
 *   cc -o lock lock.c -lhiredis
 *   ./lock 127.0.0.1 7001 plain 100 & ./lock 127.0.0.1 7002 plain 100
 */
#include <hiredis/hiredis.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { LEASE_MS = 60000, WORK_MS = 2, MAX_BACKOFF_MS = 64 };

/* In every script KEYS[1] is the lock, ARGV[1] the owner and ARGV[2] the lease. */

/* A plain lock is a string that holds its owner. */
static const char RENEW_PLAIN[] =
    "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end "
    "return redis.call('PEXPIRE', KEYS[1], ARGV[2])";
static const char RELEASE_PLAIN[] =
    "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end "
    "return redis.call('DEL', KEYS[1])";

/* A re-entrant lock is a hash from its owner to the depth of its holds. */
static const char TAKE_REENTRANT[] =
    "if redis.call('HLEN', KEYS[1]) > redis.call('HEXISTS', KEYS[1], ARGV[1]) then return 0 end "
    "redis.call('HINCRBY', KEYS[1], ARGV[1], 1) "
    "return redis.call('PEXPIRE', KEYS[1], ARGV[2])";
static const char RENEW_REENTRANT[] =
    "if redis.call('HEXISTS', KEYS[1], ARGV[1]) == 0 then return 0 end "
    "return redis.call('PEXPIRE', KEYS[1], ARGV[2])";
static const char RELEASE_REENTRANT[] =
    "if redis.call('HEXISTS', KEYS[1], ARGV[1]) == 0 then return 0 end "
    "if redis.call('HINCRBY', KEYS[1], ARGV[1], -1) == 0 then redis.call('DEL', KEYS[1]) end "
    "return 1";

struct lock {
    redisContext *redis;
    const char *name;
    int reentrant;
    char owner[33];
};

static _Noreturn void fail(const char *why) {
    fprintf(stderr, "lock: %s\n", why);
    exit(1);
}

static void sleep_ms(long ms) {
    struct timespec pause = {ms / 1000, ms % 1000 * 1000000};
    nanosleep(&pause, NULL);
}

/* Returns a reply that is no error. A leader's death shows here only as a slow reply. */
static redisReply *call(redisContext *redis, const char *format, ...) {
    va_list args;
    va_start(args, format);
    redisReply *reply = redisvCommand(redis, format, args);
    va_end(args);
    if (reply == NULL) fail(redis->errstr);
    if (reply->type == REDIS_REPLY_ERROR) fail(reply->str);
    return reply;
}

static int run_script(const struct lock *lock, const char *script) {
    redisReply *reply = call(lock->redis, "EVAL %s 1 %s %s %d", script, lock->name, lock->owner, LEASE_MS);
    int done = reply->integer == 1;
    freeReplyObject(reply);
    return done;
}

static int try_take(const struct lock *lock) {
    if (lock->reentrant) return run_script(lock, TAKE_REENTRANT);
    redisReply *reply = call(lock->redis, "SET %s %s NX PX %d", lock->name, lock->owner, LEASE_MS);
    int taken = reply->type != REDIS_REPLY_NIL;
    freeReplyObject(reply);
    return taken;
}

/* The backoff is random, so that waiters do not retry in step. */
static void take(const struct lock *lock) {
    for (long backoff_ms = 2; !try_take(lock);) {
        sleep_ms(1 + random() % backoff_ms);
        if (backoff_ms < MAX_BACKOFF_MS) backoff_ms *= 2;
    }
}

static void renew(const struct lock *lock) {
    if (!run_script(lock, lock->reentrant ? RENEW_REENTRANT : RENEW_PLAIN)) fail("the lock was lost before its renewal");
}

static void release(const struct lock *lock) {
    if (!run_script(lock, lock->reentrant ? RELEASE_REENTRANT : RELEASE_PLAIN)) fail("the lock was lost before its release");
}

static void add_one(const struct lock *lock) {
    redisReply *reply = call(lock->redis, "GET counter");
    long long count = reply->type == REDIS_REPLY_NIL ? 0 : strtoll(reply->str, NULL, 10);
    freeReplyObject(reply);
    if (lock->reentrant) { /* as a nested function would; the outer hold must outlast it */
        take(lock);
        release(lock);
    }
    sleep_ms(WORK_MS);
    renew(lock);
    freeReplyObject(call(lock->redis, "SET counter %lld", count + 1));
}

static void choose_owner(struct lock *lock) {
    unsigned long long bits[2];
    FILE *source = fopen("/dev/urandom", "rb");
    if (source == NULL || fread(bits, sizeof bits, 1, source) != 1) fail("cannot read /dev/urandom");
    fclose(source);
    snprintf(lock->owner, sizeof lock->owner, "%016llx%016llx", bits[0], bits[1]);
}

int main(int argc, char **argv) {
    if (argc != 5 || (strcmp(argv[3], "plain") != 0 && strcmp(argv[3], "reentrant") != 0))
        fail("usage: lock HOST PORT plain|reentrant ROUNDS");
    struct lock lock = {
        .redis = redisConnect(argv[1], atoi(argv[2])),
        .name = "counter-lock",
        .reentrant = strcmp(argv[3], "reentrant") == 0,
    };
    if (lock.redis == NULL) fail("out of memory");
    if (lock.redis->err) fail(lock.redis->errstr);
    choose_owner(&lock);
    srandom((unsigned)getpid());

    for (int rounds = atoi(argv[4]); rounds > 0; rounds--) {
        take(&lock);
        add_one(&lock);
        release(&lock);
    }
    redisFree(lock.redis);
    return 0;
}
