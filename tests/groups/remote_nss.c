/* A module for glibc's name service that behaves like a directory client: it answers by name and lists nothing.
 * Its entries are in $REMOTE/passwd and $REMOTE/group, and $REMOTE_FAULT makes it misbehave. */
#define _GNU_SOURCE
#include <errno.h>
#include <grp.h>
#include <nss.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int users_asked;

static int fault(const char *name) { return strcmp(getenv("REMOTE_FAULT"), name) == 0; }

static FILE *table(const char *name) {
    char path[4096];
    while (fault("hangs")) pause();
    if (fault("crashes")) _exit(9);
    if (fault("down") || (fault("dies") && users_asked > 1)) return NULL;
    snprintf(path, sizeof path, "%s/%s", getenv("REMOTE"), name);
    return fopen(path, "r");
}

static enum nss_status finish(FILE *file, int code, int *error) {
    fclose(file);
    *error = code;
    return code == 0 ? NSS_STATUS_SUCCESS : code == ERANGE ? NSS_STATUS_TRYAGAIN : NSS_STATUS_NOTFOUND;
}

enum nss_status _nss_remote_getpwnam_r(const char *name, struct passwd *user, char *buffer, size_t size, int *error) {
    if (++users_asked == 1 && fault("stumbles")) return NSS_STATUS_UNAVAIL;
    FILE *file = table("passwd");
    if (!file) return NSS_STATUS_UNAVAIL;
    int code;
    struct passwd *found;
    while (!(code = fgetpwent_r(file, user, buffer, size, &found)))
        if (!(fault("ignores-case") ? strcasecmp : strcmp)(user->pw_name, name)) break;
    return finish(file, code, error);
}

static enum nss_status find_group(const char *name, gid_t gid, struct group *group, char *buffer, size_t size, int *error) {
    FILE *file = table("group");
    if (!file) return NSS_STATUS_UNAVAIL;
    int code;
    struct group *found;
    while (!(code = fgetgrent_r(file, group, buffer, size, &found)))
        if (name ? !strcmp(group->gr_name, name) : group->gr_gid == gid) break;
    if (!code && fault("hides-members")) group->gr_mem[0] = NULL;
    if (!code && fault("lists-one-member") && group->gr_mem[0]) group->gr_mem[1] = NULL;
    return finish(file, code, error);
}

enum nss_status _nss_remote_getgrnam_r(const char *name, struct group *group, char *buffer, size_t size, int *error) {
    return find_group(name, 0, group, buffer, size, error);
}

enum nss_status _nss_remote_getgrgid_r(gid_t gid, struct group *group, char *buffer, size_t size, int *error) {
    return find_group(NULL, gid, group, buffer, size, error);
}

enum nss_status _nss_remote_initgroups_dyn(const char *name, gid_t primary, long *count, long *room, gid_t **gids,
                                           long limit, int *error) {
    FILE *file = table("group");
    if (!file) return NSS_STATUS_UNAVAIL;
    for (struct group *group; (group = fgetgrent(file));)
        for (char **member = group->gr_mem; *member; member++)
            if (!strcmp(*member, name)) {
                if (*count == *room) *gids = realloc(*gids, ++*room * sizeof **gids);
                (*gids)[(*count)++] = group->gr_gid;
            }
    return finish(file, 0, error);
}
