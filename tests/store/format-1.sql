-- A history in format 1. Every later sacctsync has to read it whole, and to add to it. Do not edit.
PRAGMA application_id = 1396786003;
PRAGMA user_version = 1;
CREATE TABLE runs (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL, started TEXT NOT NULL, ended TEXT, who TEXT NOT NULL,
    host TEXT NOT NULL, command TEXT NOT NULL, git_commit TEXT, dirty INTEGER NOT NULL, outcome TEXT NOT NULL,
    message TEXT NOT NULL
);
CREATE TABLE changes (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, position INTEGER NOT NULL, action TEXT NOT NULL,
    kind TEXT NOT NULL, cluster TEXT NOT NULL, account TEXT NOT NULL, user TEXT NOT NULL, partition TEXT NOT NULL,
    qos TEXT NOT NULL, fields TEXT NOT NULL, why TEXT NOT NULL, outcome TEXT NOT NULL,
    PRIMARY KEY (run, position)
) WITHOUT ROWID;
INSERT INTO runs VALUES
(1,'0a1b2c3d','2026-01-05T09:00:00+00:00','2026-01-05T09:00:02+00:00','alice as root','head1','apply','1111111111111111111111111111111111111111',1,'applied',''),
(2,'4e5f6a7b','2026-01-06T02:00:00+00:00','2026-01-06T02:00:03+00:00','sacctsync','head1','daemon','2222222222222222222222222222222222222222',0,'failed','reading back does not show 1 change'),
(3,'8c9d0e1f','2026-01-07T02:00:00+00:00',NULL,'sacctsync','head1','daemon',NULL,0,'unfinished','');
INSERT INTO changes VALUES
(1,0,'add','qos','','','','','urgent','{"usagefactor": {"from": null, "to": 2.5}, "flags": {"from": null, "to": ["denyonlimit"]}}','declared at qos.yaml:1','made'),
(1,1,'modify','account_record','','physics','','','','{"description": {"from": "old\u001b[2J", "to": "physics"}, "coordinators": {"from": ["alice"], "to": ["alice", "bob"]}}','accounts.yaml:2','made'),
(1,2,'modify','account','alpha','physics','','','','{"parent": {"from": "free", "to": "root"}, "maxwall": {"from": 360, "to": 4320}, "grptres": {"from": null, "to": {"cpu": 8, "mem": 2048}}}','accounts.yaml:3','made'),
(2,0,'remove','user','alpha','physics','bob','debug','','{"maxjobs": {"from": 3, "to": null}}','not in group hpc','not made'),
(2,1,'modify','default_account','alpha','','bob','','','{"defaultaccount": {"from": "physics", "to": "genomics"}}','leaves physics','made'),
(3,0,'add','user','alpha','genomics','carol','','','{}','in group bio','unknown');
