PRAGMA application_id = 1396786003;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE changes (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, position INTEGER NOT NULL, action TEXT NOT NULL,
    kind TEXT NOT NULL, cluster TEXT NOT NULL, account TEXT NOT NULL, user TEXT NOT NULL, partition TEXT NOT NULL,
    qos TEXT NOT NULL, fields TEXT NOT NULL, why TEXT NOT NULL, outcome TEXT NOT NULL,
    PRIMARY KEY (run, position)
) WITHOUT ROWID;
INSERT INTO "changes" VALUES(1,0,'add','qos','','','','','urgent','{"maxwall": {"from": null, "to": 240}, "priority": {"from": null, "to": 1000}, "flags": {"from": null, "to": ["denyonlimit"]}, "usagefactor": {"from": null, "to": 2.0}}','declared at qos.yaml:1','made');
INSERT INTO "changes" VALUES(1,1,'modify','account_record','','physics','','','','{"description": {"from": null, "to": "department of physics"}}','accounts.yaml:7','made');
INSERT INTO "changes" VALUES(1,2,'add','account','alpha','free','','','','{"parent": {"from": null, "to": "root"}, "share": {"from": null, "to": 1}, "maxwall": {"from": null, "to": 360}, "maxnodes": {"from": null, "to": 1}}','it names no parent, so under root','made');
INSERT INTO "changes" VALUES(1,3,'add','account','alpha','retired','','','','{"parent": {"from": null, "to": "free"}, "share": {"from": null, "to": 1}}','share is 1, so under free','made');
INSERT INTO "changes" VALUES(1,4,'add','account','alpha','students','','','','{"parent": {"from": null, "to": "free"}, "share": {"from": null, "to": 1}}','share is 1, so under free','made');
INSERT INTO "changes" VALUES(1,5,'add','user','alpha','students','erin','debug','','{}','in group students','made');
INSERT INTO "changes" VALUES(1,6,'add','user','alpha','students','frank','debug','','{}','in group students','made');
INSERT INTO "changes" VALUES(1,7,'add','account','alpha','physics','','','','{"parent": {"from": null, "to": "root"}, "share": {"from": null, "to": 120}, "maxwall": {"from": null, "to": 4320}, "grptresmins": {"from": null, "to": {"cpu": 6000000, "gres/gpu": 90000}}}','share is 120, so under root','made');
INSERT INTO "changes" VALUES(1,8,'add','user','alpha','physics','alice','','','{"grpsubmitjobs": {"from": null, "to": 7}, "comment": {"from": null, "to": "ask the head"}}','in group physics','made');
INSERT INTO "changes" VALUES(1,9,'add','user','alpha','physics','bob','','','{"grpsubmitjobs": {"from": null, "to": 7}, "comment": {"from": null, "to": "ask the head"}}','in group physics','made');
INSERT INTO "changes" VALUES(1,10,'add','user','alpha','physics','carol','','','{"grpsubmitjobs": {"from": null, "to": 7}, "comment": {"from": null, "to": "ask the head"}}','in group physics','made');
INSERT INTO "changes" VALUES(1,11,'add','user','alpha','physics','dave','','','{"grpsubmitjobs": {"from": null, "to": 7}, "comment": {"from": null, "to": "ask the head"}}','in group physics','made');
INSERT INTO "changes" VALUES(1,12,'add','account','alpha','quantum','','','','{"parent": {"from": null, "to": "physics"}, "share": {"from": null, "to": 1}, "qos": {"from": null, "to": ["+urgent"]}}','declared at accounts.yaml:17','made');
INSERT INTO "changes" VALUES(1,13,'add','user','alpha','quantum','alice','','','{"maxjobs": {"from": null, "to": 5}}','listed under users','made');
INSERT INTO "changes" VALUES(1,14,'add','user','alpha','quantum','bob','','','{}','listed under users','made');
INSERT INTO "changes" VALUES(1,15,'add','account','beta','free','','','','{"parent": {"from": null, "to": "root"}, "share": {"from": null, "to": 1}, "maxwall": {"from": null, "to": 360}, "maxnodes": {"from": null, "to": 1}}','it names no parent, so under root','made');
INSERT INTO "changes" VALUES(1,16,'add','account','beta','students','','','','{"parent": {"from": null, "to": "free"}, "share": {"from": null, "to": 1}}','share is 1, so under free','made');
INSERT INTO "changes" VALUES(1,17,'add','user','beta','students','erin','debug','','{}','in group students','made');
INSERT INTO "changes" VALUES(1,18,'add','user','beta','students','frank','debug','','{}','in group students','made');
INSERT INTO "changes" VALUES(1,19,'add','account','beta','physics','','','','{"parent": {"from": null, "to": "root"}, "share": {"from": null, "to": 10}, "maxwall": {"from": null, "to": 4320}, "grptresmins": {"from": null, "to": {"cpu": 6000000, "gres/gpu": 90000}}}','share is 10, so under root','made');
INSERT INTO "changes" VALUES(1,20,'add','user','beta','physics','alice','','','{"grpsubmitjobs": {"from": null, "to": 7}, "comment": {"from": null, "to": "ask the head"}}','in group physics','made');
INSERT INTO "changes" VALUES(1,21,'add','user','beta','physics','bob','','','{"grpsubmitjobs": {"from": null, "to": 7}, "comment": {"from": null, "to": "ask the head"}}','in group physics','made');
INSERT INTO "changes" VALUES(1,22,'add','user','beta','physics','carol','','','{"grpsubmitjobs": {"from": null, "to": 7}, "comment": {"from": null, "to": "ask the head"}}','in group physics','made');
INSERT INTO "changes" VALUES(1,23,'add','user','beta','physics','dave','','','{"grpsubmitjobs": {"from": null, "to": 7}, "comment": {"from": null, "to": "ask the head"}}','in group physics','made');
INSERT INTO "changes" VALUES(1,24,'add','account','beta','quantum','','','','{"parent": {"from": null, "to": "physics"}, "share": {"from": null, "to": 1}, "qos": {"from": null, "to": ["+urgent"]}}','declared at accounts.yaml:17','made');
INSERT INTO "changes" VALUES(1,25,'add','user','beta','quantum','alice','','','{"maxjobs": {"from": null, "to": 5}}','listed under users','made');
INSERT INTO "changes" VALUES(1,26,'add','user','beta','quantum','bob','','','{}','listed under users','made');
INSERT INTO "changes" VALUES(2,0,'modify','user','alpha','physics','carol','','','{"grpsubmitjobs": {"from": 7, "to": 0}, "comment": {"from": "ask the head", "to": "sacctsync blocked since=2026-12-30t07:19:38z grpsubmitjobs=7 comment=ask the head"}}','blocked: not in group physics','made');
INSERT INTO "changes" VALUES(2,1,'remove','user','beta','physics','carol','','','{"grpsubmitjobs": {"from": 7, "to": null}, "comment": {"from": "ask the head", "to": null}}','not in group physics','made');
INSERT INTO "changes" VALUES(3,0,'add','account','alpha','free','','','','{"parent": {"from": null, "to": "root"}, "share": {"from": null, "to": 1}, "maxwall": {"from": null, "to": 4320}}','implied: accounts with a share of 1 go under it','made');
INSERT INTO "changes" VALUES(3,1,'add','account','alpha','lab','','','','{"parent": {"from": null, "to": "free"}, "share": {"from": null, "to": 1}}','share is 1, so under free','made');
INSERT INTO "changes" VALUES(3,2,'add','user','alpha','lab','alice','','','{}','listed under users','made');
INSERT INTO "changes" VALUES(3,3,'add','user','alpha','lab','bob','','','{}','listed under users','made');
INSERT INTO "changes" VALUES(3,4,'add','user','alpha','lab','carol','','','{}','listed under users','made');
INSERT INTO "changes" VALUES(4,0,'modify','user','alpha','lab','bob','','','{"grpsubmitjobs": {"from": 7, "to": 0}, "comment": {"from": "ask the head", "to": "sacctsync blocked since=2026-12-30t07:19:45z grpsubmitjobs=7 comment=ask the head"}}','blocked: not listed under users','made');
INSERT INTO "changes" VALUES(5,0,'add','account','alpha','free','','','','{"parent": {"from": null, "to": "root"}, "share": {"from": null, "to": 1}, "maxwall": {"from": null, "to": 4320}}','implied: accounts with a share of 1 go under it','made');
INSERT INTO "changes" VALUES(5,1,'add','account','alpha','lab','','','','{"parent": {"from": null, "to": "free"}, "share": {"from": null, "to": 1}}','share is 1, so under free','made');
INSERT INTO "changes" VALUES(5,2,'add','user','alpha','lab','old0','','','{}','in group lab','made');
INSERT INTO "changes" VALUES(5,3,'add','user','alpha','lab','old1','','','{}','in group lab','made');
INSERT INTO "changes" VALUES(5,4,'add','user','alpha','lab','old10','','','{}','in group lab','made');
INSERT INTO "changes" VALUES(5,5,'add','user','alpha','lab','old11','','','{}','in group lab','made');
INSERT INTO "changes" VALUES(5,6,'add','user','alpha','lab','old2','','','{}','in group lab','made');
INSERT INTO "changes" VALUES(5,7,'add','user','alpha','lab','old3','','','{}','in group lab','made');
INSERT INTO "changes" VALUES(5,8,'add','user','alpha','lab','old4','','','{}','in group lab','made');
INSERT INTO "changes" VALUES(5,9,'add','user','alpha','lab','old5','','','{}','in group lab','made');
INSERT INTO "changes" VALUES(5,10,'add','user','alpha','lab','old6','','','{}','in group lab','made');
INSERT INTO "changes" VALUES(5,11,'add','user','alpha','lab','old7','','','{}','in group lab','made');
INSERT INTO "changes" VALUES(5,12,'add','user','alpha','lab','old8','','','{}','in group lab','made');
INSERT INTO "changes" VALUES(5,13,'add','user','alpha','lab','old9','','','{}','in group lab','made');
INSERT INTO "changes" VALUES(6,0,'add','user','alpha','lab','new0','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,1,'add','user','alpha','lab','new1','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,2,'add','user','alpha','lab','new10','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,3,'add','user','alpha','lab','new11','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,4,'add','user','alpha','lab','new12','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,5,'add','user','alpha','lab','new13','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,6,'add','user','alpha','lab','new14','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,7,'add','user','alpha','lab','new15','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,8,'add','user','alpha','lab','new16','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,9,'add','user','alpha','lab','new17','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,10,'add','user','alpha','lab','new18','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,11,'add','user','alpha','lab','new19','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,12,'add','user','alpha','lab','new2','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,13,'add','user','alpha','lab','new20','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,14,'add','user','alpha','lab','new21','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,15,'add','user','alpha','lab','new22','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,16,'add','user','alpha','lab','new23','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,17,'add','user','alpha','lab','new24','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,18,'add','user','alpha','lab','new25','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,19,'add','user','alpha','lab','new26','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,20,'add','user','alpha','lab','new27','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,21,'add','user','alpha','lab','new28','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,22,'add','user','alpha','lab','new29','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,23,'add','user','alpha','lab','new3','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,24,'add','user','alpha','lab','new4','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,25,'add','user','alpha','lab','new5','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,26,'add','user','alpha','lab','new6','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,27,'add','user','alpha','lab','new7','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,28,'add','user','alpha','lab','new8','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(6,29,'add','user','alpha','lab','new9','','','{"comment": {"from": null, "to": "sacctsync added during a hold"}}','in group lab','made');
INSERT INTO "changes" VALUES(7,0,'add','account','alpha','new','','','','{"parent": {"from": null, "to": "root"}, "share": {"from": null, "to": 2}, "maxwall": {"from": null, "to": 4320}}','share is 2, so under root','made');
INSERT INTO "changes" VALUES(7,1,'add','account','alpha','old','','','','{"parent": {"from": null, "to": "root"}, "share": {"from": null, "to": 2}, "maxwall": {"from": null, "to": 4320}}','share is 2, so under root','made');
INSERT INTO "changes" VALUES(7,2,'add','account','alpha','host','','','','{"parent": {"from": null, "to": "old"}, "share": {"from": null, "to": 1}}','declared at accounts.yaml:3','made');
INSERT INTO "changes" VALUES(8,0,'modify','account','alpha','host','','','','{"parent": {"from": "old", "to": "new"}}','accounts.yaml:3','unknown');
INSERT INTO "changes" VALUES(9,0,'add','account','alpha','free','','','','{"parent": {"from": null, "to": "root"}, "share": {"from": null, "to": 1}, "maxwall": {"from": null, "to": 4320}}','implied: accounts with a share of 1 go under it','made');
INSERT INTO "changes" VALUES(9,1,'add','account','alpha','lab','','','','{"parent": {"from": null, "to": "free"}, "share": {"from": null, "to": 1}}','share is 1, so under free','made');
INSERT INTO "changes" VALUES(9,2,'add','user','alpha','lab','alice','debug','','{}','listed under users','made');
INSERT INTO "changes" VALUES(9,3,'add','user','alpha','lab','alice','main','','{}','listed under users','made');
INSERT INTO "changes" VALUES(10,0,'remove','user','alpha','lab','alice','debug','','{}','the files give this member other partitions','unknown');
CREATE TABLE hand_edits (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, position INTEGER NOT NULL, number INTEGER NOT NULL,
    who TEXT NOT NULL, time TEXT NOT NULL, deed TEXT NOT NULL, fields TEXT NOT NULL, unless TEXT NOT NULL,
    PRIMARY KEY (run, position, number)
) WITHOUT ROWID
;
INSERT INTO "hand_edits" VALUES(5,0,35,'root','2026-12-30T07:19:48+00:00','deleted','[]','');
INSERT INTO "hand_edits" VALUES(5,1,34,'root','2026-12-30T07:19:48+00:00','deleted','[]','');
INSERT INTO "hand_edits" VALUES(9,0,176,'root','2026-12-30T07:19:52+00:00','deleted','[]','');
INSERT INTO "hand_edits" VALUES(9,1,175,'root','2026-12-30T07:19:52+00:00','deleted','[]','');
CREATE TABLE runs (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL, started TEXT NOT NULL, ended TEXT, who TEXT NOT NULL,
    host TEXT NOT NULL, command TEXT NOT NULL, git_commit TEXT, dirty INTEGER NOT NULL, outcome TEXT NOT NULL,
    message TEXT NOT NULL
);
INSERT INTO "runs" VALUES(1,'1f4b7575','2026-12-30T07:19:36+00:00','2026-12-30T07:19:36+00:00','root','vm','apply',NULL,0,'applied','');
INSERT INTO "runs" VALUES(2,'4e07502a','2026-12-30T07:19:38+00:00','2026-12-30T07:19:39+00:00','root','vm','apply',NULL,0,'applied','');
INSERT INTO "runs" VALUES(3,'3ed0813f','2026-12-30T07:19:44+00:00','2026-12-30T07:19:44+00:00','root','vm','apply',NULL,0,'applied','');
INSERT INTO "runs" VALUES(4,'f89e9ee5','2026-12-30T07:19:45+00:00','2026-12-30T07:19:45+00:00','root','vm','apply',NULL,0,'applied','');
INSERT INTO "runs" VALUES(5,'93d56f29','2026-12-30T07:19:49+00:00','2026-12-30T07:19:49+00:00','root','vm','apply',NULL,0,'applied','');
INSERT INTO "runs" VALUES(6,'b7576af8','2026-12-30T07:19:50+00:00','2026-12-30T07:19:50+00:00','root','vm','apply',NULL,0,'applied','');
INSERT INTO "runs" VALUES(7,'bc14096d','2026-12-30T07:19:53+00:00','2026-12-30T07:19:53+00:00','root','vm','apply',NULL,0,'applied','');
INSERT INTO "runs" VALUES(8,'21f7ba59','2026-12-30T07:19:54+00:00',NULL,'root','vm','apply',NULL,0,'unfinished','');
INSERT INTO "runs" VALUES(9,'24d880ab','2026-12-30T07:19:56+00:00','2026-12-30T07:19:56+00:00','root','vm','apply',NULL,0,'applied','');
INSERT INTO "runs" VALUES(10,'14996082','2026-12-30T07:19:57+00:00',NULL,'root','vm','apply',NULL,0,'unfinished','');
COMMIT;
